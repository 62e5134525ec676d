"""Teaching an agent: by cloning, by reward, or by a lesson about a word."""
