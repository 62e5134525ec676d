"""The supervised loss, and that of `ContrastiveSpeech` with its default settings."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.twin.networks import Captioner, Listener, Text, copied, written_mask
from keras_intraspeech.data.text import content_tokens
from keras_intraspeech.objectives import guidance
from keras_intraspeech.objectives.consistency import SCALES, VIEW_NOISE
from keras_intraspeech.tokens import START
from keras_intraspeech.training.speech.rewarded import DUAL_SPEED


def surprise(logits: Tensor, tokens: Tensor) -> Tensor:
    losses = F.cross_entropy(logits.flatten(0, -2).float(), tokens.flatten(), reduction="none")
    return losses.view(tokens.shape)


def log_likelihood(logits: Tensor, tokens: Tensor) -> Tensor:
    return -(surprise(logits, tokens) * written_mask(tokens)).sum(-1)


def picking(images: Tensor, captions: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each caption's log-probability of its image `[B, K]`, and the symmetric loss."""
    similarity = (captions @ images.T).float()
    own, other = (similarity.log_softmax(axis).diagonal(dim1=0, dim2=2).T for axis in (2, 0))
    return own, -(own + other).mean() / 2


def modifier_loss(
    model: Captioner, features: Tensor, logits: Tensor, tokens: Tensor, words: Tensor
) -> Tensor:
    """Maps captions `[B, K, L]` to `[B, K]`."""
    which = (tokens[..., 1:, None] == words).flatten(1, 2).float()
    seen = (which @ logits.detach().mT).softmax(-1) @ features
    losses = surprise(model.modifier_head(seen), tokens[..., :-1])
    return (losses * which.sum(-1).view(losses.shape)).sum(-1)


def another_view(images: Tensor, noise: Tensor) -> Tensor:
    scale = SCALES[0] + (SCALES[1] - SCALES[0]) * noise[:, :1]
    rows, columns = (
        ((torch.arange(side) + 0.5) * scale + shift * side * (1 - scale)).clamp(0, side - 1).long()
        for side, shift in zip(images.shape[1:3], (noise[:, 1:2], noise[:, 2:]), strict=True)
    )
    return images[torch.arange(len(images))[:, None, None], rows[:, :, None], columns[:, None]]


def guided(logits: Tensor, wording: Tensor, odds: Tensor) -> Tensor:
    guide = (wording + guidance.HEAD_POWER * (odds + 1e-9).log()).softmax(-1)
    return -(guide * logits.log_softmax(-1)).sum(-1)


class Supervised(nn.Module):
    """Its `forward` gives the loss of `Captioner.fit`."""

    def __init__(self, captioner: Any) -> None:
        super().__init__()
        self.captioner = Captioner(captioner.backbone)
        self.words = torch.tensor(content_tokens(captioner.preprocessor.tokenizer)).long()

    def labeled(self, features: Tensor, tokens: Tensor) -> Tensor:
        model, words = self.captioner, self.words
        logits, present = model.word_logits(features, words), (tokens[..., None] == words).any(1)
        naming = F.binary_cross_entropy_with_logits(
            logits.logsumexp(1), present.float(), reduction="none"
        )
        modifiers = modifier_loss(model, features, logits, tokens[:, None], words)[:, 0]
        said = log_likelihood(model.logits(features, tokens), tokens)
        return (naming.sum(-1) + 0.5 * modifiers - said).mean()

    def forward(self, batch: dict[str, Tensor], noise: Tensor | None = None) -> Tensor:
        return self.labeled(self.captioner.trunk(batch["images"]), batch["captions"])

    def compile_parts(self) -> None:
        self.forward = torch.compile(self.forward, dynamic=False)

    def after_update(self) -> None:
        """Has nothing to do."""


class Contrastive(Supervised):
    """Its `forward` gives the loss of a `ContrastiveSpeech`, whose settings it reads."""

    def __init__(self, trainer: Any) -> None:
        super().__init__(trainer.captioner)
        self.given, self.duals = trainer.settings(), copied(trainer.duals)
        self.listener, decoder = Listener(trainer.listener.backbone), trainer.prior.backbone.decoder
        self.prior = Text(decoder.embedding, decoder.transformer).requires_grad_(False)
        self.target = Captioner(trainer.target).requires_grad_(False)

    def compile_parts(self) -> None:
        self.loss = torch.compile(self.loss, dynamic=False)
        self.target.compile_decoding()

    @torch.no_grad()
    def after_update(self) -> None:
        pairs = list(self.target.parameters()), list(self.captioner.parameters())
        torch._foreach_lerp_(*pairs, self.given["target_rate"])

    def forward(self, batch: dict[str, Tensor], noise: Tensor | None = None) -> Tensor:
        samples, length = self.given["num_samples"], batch["captions"].shape[1]
        if noise is None:
            noise = torch.rand(len(batch["unlabeled"]) * samples, length + VIEW_NOISE)
        with torch.no_grad():
            seen, sources = self.target.look(batch["unlabeled"])
            tokens = self.target.decoder.write(sources, noise)
        return self.loss(batch, noise[::samples, length:], seen, tokens)

    def loss(self, batch: dict[str, Tensor], noise: Tensor, seen: Tensor, tokens: Tensor) -> Tensor:
        given, model, target, words = self.given, self.captioner, self.target, self.words
        features = model.trunk(batch["images"])
        loss = self.labeled(features, batch["captions"])
        loss = loss + picking(*self.listener(features, batch["captions"]))[1]

        features = model.trunk(another_view(batch["unlabeled"], noise))
        logits = model.logits(features, tokens)
        score, scorer_loss = picking(*self.listener(features, tokens))
        with torch.no_grad():
            spoken, expected = target.logits(seen, tokens), self.prior(tokens)
            named, captions = target.word_logits(seen, words), tokens.view(*score.shape, -1)
            said = (captions[..., None] == words).any(2).float()
            reward = score + picking(given["naming_reward"] * named.logsumexp(1), said)[0]
            reward -= given["modifier_reward"] * modifier_loss(target, seen, named, captions, words)
            pull = log_likelihood(expected, tokens) - log_likelihood(spoken, tokens)
            reward += given["kl_weight"] * pull.view(reward.shape)
            sharp = named.logsumexp(-1, keepdim=True) + (2 * named).log_softmax(-1)
            chances = sharp.logsumexp(1).sigmoid()
            modifiers = target.modifier_head(seen).float().softmax(-1)
        odds = model.word_logits(features, words).logsumexp(1)
        consistency = F.binary_cross_entropy_with_logits(odds, chances, reduction="none").sum(-1)
        guide = self.guidance(logits, spoken, expected, tokens, named.exp(), modifiers)
        loss = loss + scorer_loss + self.vmpo(logits, spoken, tokens, reward)
        loss = loss + given["consistency_weight"] * consistency.mean()
        return loss + given["guidance_weight"] * guide.mean()

    def vmpo(self, logits: Tensor, spoken: Tensor, tokens: Tensor, reward: Tensor) -> Tensor:
        samples = reward.shape[1]
        advantages = (reward - reward.mean(1, keepdim=True)).flatten() * (samples / (samples - 1))
        temperature, multiplier = (DUAL_SPEED * self.duals).exp() + 1e-8
        kept = advantages >= advantages.sort().values[len(advantages) - len(advantages) // 2]
        weights = kept * ((advantages - advantages.max()) / temperature).exp()
        kl = F.kl_div(logits.log_softmax(-1), spoken.log_softmax(-1), None, None, "none", True)
        kl = (kl.sum(-1) * written_mask(tokens)).sum(-1).mean()
        policy = -((weights / weights.sum()).detach() * log_likelihood(logits, tokens)).sum()
        heat = temperature * (self.given["temperature_bound"] + (weights.sum() / kept.sum()).log())
        trust = multiplier * (self.given["kl_bound"] - kl.detach()) + multiplier.detach() * kl
        return policy + heat + advantages.max() + trust

    def guidance(
        self,
        logits: Tensor,
        spoken: Tensor,
        expected: Tensor,
        tokens: Tensor,
        odds: Tensor,
        modifiers: Tensor,
    ) -> Tensor:
        words, count, size = self.words, len(odds), logits.shape[-1]
        wording = guidance.DECODER_POWER * spoken + guidance.PRIOR_POWER * expected
        previous = F.pad(tokens[:, :-1], (1, 0), value=START).view(count, -1)
        fits = modifiers.mT[torch.arange(count)[:, None], previous]
        noun_odds = (fits @ odds).view(*tokens.shape, -1)
        nouns = guided(logits[..., words], wording[..., words], noun_odds)
        is_noun = (tokens[..., None] == words).any(-1) & written_mask(tokens)
        leads = F.pad((is_noun & (is_noun.cumsum(1) == 1))[:, 1:], (0, 1)).float()[:, None]
        barred = torch.zeros(size).index_fill(0, words, -1e4)
        ours, theirs, prior = (
            (leads @ x).view(count, -1, size) for x in (logits, wording, expected)
        )
        modifier_odds = odds.amax(-1)[:, None] @ modifiers
        choice = modifier_odds.argmax(-1, keepdim=True).expand(-1, prior.shape[1], 1)
        belongs = prior.softmax(-1).gather(-1, choice)[..., 0] > guidance.LEAST_PRIOR
        leading = belongs * guided(ours + barred, theirs + barred, modifier_odds)
        return (nouns * is_noun).sum(1) + leading.flatten() * leads.sum((1, 2))
