"""A whole training step of the twin, with the package's default optimiser."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.twin.losses import Supervised


def tensors(batch: dict[str, np.ndarray]) -> dict[str, Tensor]:
    """Converts a batch of pixels and tokens."""
    found = {name: torch.from_numpy(array) for name, array in batch.items()}
    return found | {"captions": found["captions"].long()}


class Step:
    """Muon and Adam with the settings of a Keras optimiser, in PyTorch's fused or batched forms.

    `torch.optim.Muon` always works in bfloat16, which is slow on most processors.
    """

    def __init__(self, model: Supervised, settings: Any, bfloat16: bool = False) -> None:
        self.model, self.settings, self.bfloat16 = model, settings, bfloat16
        self.learned = [p for p in model.parameters() if p.requires_grad]
        self.rate = float(settings.learning_rate)
        self.decayed = [p for p in self.learned if settings._use_weight_decay(p.source)]
        self.matrices, others = defaultdict(list), []
        for p in self.learned:
            (others if settings._should_use_adamw(p.source) else self.matrices[p.shape]).append(p)
        self.momenta = {s: torch.zeros(len(group), *s) for s, group in self.matrices.items()}
        betas, rate = (settings.adam_beta_1, settings.adam_beta_2), settings.adam_lr_ratio
        self.adam = torch.optim.Adam(others, rate * self.rate, betas, settings.epsilon, fused=True)

    def __call__(self, batch: dict[str, Tensor], noise: Tensor | None = None) -> float:
        """Takes a step, and returns the loss before it."""
        with torch.autocast("cpu", enabled=self.bfloat16):
            loss = self.model(batch, noise)
        self.model.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.learned, self.settings.global_clipnorm, foreach=True)
        with torch.no_grad():
            torch._foreach_mul_(self.decayed, 1 - self.rate * self.settings.weight_decay)
            for shape, group in self.matrices.items():
                self._muon(group, self.momenta[shape])
        self.adam.step()
        self.model.after_update()
        return loss.item()

    def _muon(self, group: list[Tensor], momentum: Tensor) -> None:
        given, gradients = self.settings, torch.stack([p.grad for p in group])
        x = gradients.add(momentum.mul_(given.momentum).add_(gradients), alpha=given.momentum)
        is_tall = x.shape[1] > x.shape[2]
        x = x.mT if is_tall else x
        x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
        for _ in range(given.ns_steps):
            gram = x @ x.mT
            gram = torch.baddbmm(gram, gram, gram, beta=given.muon_b, alpha=given.muon_c)
            x = torch.baddbmm(x, gram, x, beta=given.muon_a)
        size = self.rate * given.rms_rate * x.shape[2] ** 0.5
        torch._foreach_add_(group, list(x.mT if is_tall else x), alpha=-size)
