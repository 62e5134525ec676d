"""Orders in everyday words, the steps that they ask for, and an expert for those."""
