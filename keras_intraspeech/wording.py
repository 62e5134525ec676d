"""What is said wherever Toyhouse's figures appear."""

SYNTHETIC = (
    "Toyhouse's captions come from a grammar and its demonstrations from a script. They are not "
    "the paper's human data, so these scores are not directly comparable with the paper's."
)
