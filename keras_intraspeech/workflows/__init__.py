"""What users do with their own material: teach a word, train a captioner, and run the demo."""
