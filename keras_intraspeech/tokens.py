"""The ids that every tokenizer reserves."""

PAD, START, END, UNKNOWN = 0, 1, 2, 3
