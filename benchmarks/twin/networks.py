"""PyTorch modules, each built from the Keras layer whose weights it copies."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from keras_intraspeech.layers.resnet import RESIDUAL_SCALE
from keras_intraspeech.tokens import END, PAD, START


def copied(variable: Any, arrange: Any = lambda x: x) -> nn.Parameter:
    """Returns a parameter that remembers the Keras variable that it came from."""
    parameter = nn.Parameter(arrange(torch.tensor(variable.numpy())))
    parameter.source = variable
    return parameter


def written_mask(tokens: Tensor) -> Tensor:
    """Is true up to and including the first end token."""
    ends = (tokens == END).int()
    return ends.cumsum(-1) == ends


class Linear(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight = copied(layer.kernel, lambda x: x.T.contiguous())
        self.bias = copied(layer.bias) if layer.use_bias else None

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Norm(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.scale, self.epsilon = copied(layer.scale), layer.epsilon

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x.float(), self.scale.shape, self.scale, self.epsilon)


class Convolution(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        # Its memory is channels-last, which is PyTorch's faster layout on a CPU.
        self.weight = copied(layer.kernel, lambda x: x.T.contiguous())
        self.bias, self.stride, self.shape = copied(layer.bias), layer.stride, layer.kernel_shape

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.view(-1, *self.shape[:3]).permute(0, 3, 1, 2)
        if self.stride == 1:
            return F.conv2d(x, weight, self.bias, padding=1)
        return F.conv2d(F.pad(x, (0, 1, 0, 1)), weight, self.bias, self.stride)


def outlines(images: Tensor) -> Tensor:
    planes = images.permute(3, 0, 1, 2).contiguous().float() / 64 - 2
    high, low = planes.amax(0), planes.amin(0)
    across = F.pad(planes.diff(dim=3).abs().sum(0), (0, 1))
    down = F.pad(planes.diff(dim=2).abs().sum(0), (0, 0, 0, 1))
    channels = [*(0.25 * planes), 2 * torch.tanh(0.7 * across), 2 * torch.tanh(0.7 * down)]
    channels += [2 * torch.tanh(2 * (high - low) / (high + 2.2)) - 1, 0.5 * low]
    return torch.stack(channels, -1).permute(0, 3, 1, 2)


# On a batch, the kernel that `torch.compile` writes for this can be many times slower.
eager_outlines = torch.compiler.disable(outlines)


class Trunk(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(map(Convolution, layer.convolutions))
        self.blocks, self.norm = list(layer.sizes["blocks"]), Norm(layer.norm)

    def forward(self, images: Tensor) -> Tensor:
        x, index = (outlines if len(images) == 1 else eager_outlines)(images), 0
        for count in self.blocks:
            x = F.relu(self.convolutions[index](x))
            for first in range(index + 1, index + 1 + 2 * count, 2):
                inner = F.relu(self.convolutions[first](x))
                x = torch.add(x, self.convolutions[first + 1](inner), alpha=RESIDUAL_SCALE)
            index += 1 + 2 * count
        return self.norm(x.permute(0, 2, 3, 1).flatten(1, 2))


class Attention(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        parts = layer.query, layer.key, layer.value, layer.out
        self.query, self.key, self.value, self.out = map(Linear, parts)
        self.heads = layer.num_heads, layer.head_dim

    def split(self, x: Tensor, batch: int) -> Tensor:
        return x.view(batch, -1, *self.heads).transpose(1, 2)

    def read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.split(self.key(x), len(x)), self.split(self.value(x), len(x))

    def forward(self, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        queries = self.split(self.query(x), len(keys))
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask)
        return self.out(mixed.transpose(1, 2).reshape(x.shape))


class Block(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        if hasattr(layer, "cross_attention"):
            self.cross_norm, self.cross = Norm(layer.cross_norm), Attention(layer.cross_attention)
        self.self_norm, self.attention = Norm(layer.self_norm), Attention(layer.self_attention)
        self.mlp = nn.Sequential(
            Norm(layer.mlp_norm), Linear(layer.expand), nn.ReLU(), Linear(layer.contract)
        )

    def forward(
        self, x: Tensor, mask: Tensor, memory: Any = None, cache: Any = None, place: Any = None
    ) -> Tensor:
        if memory is not None:
            x = x + self.cross(self.cross_norm(x), *memory, None)
        normed = self.self_norm(x)
        read = self.attention.read(normed)
        if cache is not None:
            read = [a.index_copy_(2, place, b) for a, b in zip(cache, read, strict=True)]
        x = x + self.attention(normed, *read, mask)
        return x + self.mlp(x)


class Text(nn.Module):
    """Word embeddings and a transformer: a decoder, or the listener's encoder."""

    def __init__(self, embedding: Any, transformer: Any) -> None:
        super().__init__()
        self.words, self.positions = copied(embedding.words), copied(embedding.positions)
        self.blocks = nn.ModuleList(map(Block, transformer.blocks))
        self.norm = Norm(transformer.norm)
        places = torch.arange(embedding.length)
        self.causal = places[:, None] >= places

    def embed(self, tokens: Tensor, places: Any = slice(None)) -> Tensor:
        x = F.embedding(tokens, self.words) + self.positions[places]
        return x * math.sqrt(x.shape[-1])

    def encode(self, tokens: Tensor, mask: Tensor, memory: Tensor | None = None) -> Tensor:
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x, mask, None if memory is None else block.cross.read(memory))
        return self.norm(x)

    def forward(self, tokens: Tensor, memory: Tensor | None = None) -> Tensor:
        previous = F.pad(tokens[:, :-1], (1, 0), value=START)
        return F.linear(self.encode(previous, self.causal, memory), self.words).float()

    def read(self, memory: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [block.cross.read(memory) for block in self.blocks]

    def step(self, token: Tensor, place: Tensor, sources: Any, caches: Any, noise: Any) -> Tensor:
        """Chooses the next token, and fills `place` in the caches."""
        x = self.embed(token[:, None], place)
        for block, source, cache in zip(self.blocks, sources, caches, strict=True):
            x = block(x, self.causal[place], source, cache, place)
        logits = F.linear(self.norm(x[:, 0]), self.words).float()
        if noise is None:
            return logits.argmax(-1)
        mass = logits.softmax(-1).cumsum(-1)
        return (mass[:, :-1] <= noise[:, place] * mass[:, -1:]).sum(-1)

    def write(self, sources: Any, noise: Tensor | None = None) -> Tensor:
        """Decodes with a cache until every text has ended, greedily or with uniform `noise`."""
        keys, length = sources[0][0], len(self.positions)
        rows = len(keys if noise is None else noise)
        shape = rows, keys.shape[1], length, keys.shape[3]
        caches = [(keys.new_zeros(shape), keys.new_zeros(shape)) for _ in self.blocks]
        token, done = torch.full((rows,), START), torch.zeros(rows, dtype=torch.bool)
        tokens = torch.full((rows, length), PAD)
        for index in range(length):
            token = self.step(token, torch.tensor([index]), sources, caches, noise)
            tokens[:, index] = token = token.masked_fill(done, PAD)
            done |= token == END
            if done.all():
                break
        return tokens


class Captioner(nn.Module):
    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.trunk, self.projection = Trunk(backbone.trunk), Linear(backbone.patches.projection)
        self.positions = copied(backbone.patches.positions)
        self.decoder = Text(backbone.decoder.embedding, backbone.decoder.transformer)
        self.naming_head = Linear(backbone.naming_head)
        self.modifier_head = Linear(backbone.modifier_head)

    def logits(self, features: Tensor, tokens: Tensor) -> Tensor:
        return self.decoder(tokens, self.projection(features) + self.positions)

    def word_logits(self, features: Tensor, words: Tensor) -> Tensor:
        head = self.naming_head
        return F.linear(features, head.weight[words], head.bias[words]).float()

    def look(self, images: Tensor) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """Returns the features, and what the decoder attends to."""
        features = self.trunk(images)
        return features, self.decoder.read(self.projection(features) + self.positions)

    def compile_decoding(self) -> None:
        """Compiles all of decoding but its loop, whose end depends on the data."""
        self.look = torch.compile(self.look, dynamic=False)
        self.decoder.step = torch.compile(self.decoder.step, dynamic=False)


class Listener(nn.Module):
    """It reads the captioner's features, as the one that `ContrastiveSpeech` makes does."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.image_head = Linear(backbone.image_head)
        self.text = Text(backbone.embedding, backbone.encoder)
        self.head = nn.Sequential(
            Linear(backbone.text_hidden), nn.ReLU(), Linear(backbone.text_head)
        )

    def forward(self, features: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        written = written_mask(tokens)
        x = self.text.encode(tokens, written[:, None, None]) * written[..., None]
        g = self.head(x.sum(1) / written.sum(1, keepdim=True))
        return self.image_head(features).amax(1), g.view(len(features), -1, g.shape[-1])
