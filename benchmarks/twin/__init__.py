"""The captioner and the contrastive step in plain PyTorch, as a peer for the benchmarks."""
