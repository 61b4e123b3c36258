"""The SE-Transformer: convolutions, squeeze-and-excitation, a Transformer encoder, BiLSTM and BiGRU.

Equation numbers are the paper's. docs/models.md lists the choices made where it is silent.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kneesearch.models.classifier import Classifier, Parts
from kneesearch.spec.families import SETransformerOptions

PIXELS_PER_TOKEN = 16


class SeparableBlock(nn.Module):
    """Eqs. 1-2. Pooling before ReLU is the same function on a quarter of the values."""

    def __init__(self, narrow: int, wide: int):
        super().__init__()
        self.depthwise = nn.Conv2d(narrow, narrow, 3, padding=1, groups=narrow, bias=False)
        self.pointwise = nn.Conv2d(narrow, wide, 1, bias=False)
        self.norm = nn.BatchNorm2d(wide)

    def widen(self, x: Tensor) -> Tensor:
        return self.norm(self.pointwise(x))

    def forward(self, x: Tensor) -> Tensor:
        return F.max_pool2d(self.widen(self.depthwise(x)), 2).relu_()


class FirstBlock(SeparableBlock):
    """The same, without a pass of batch normalisation over the model's largest map.

    That map is linear in three channels, so its means and variances follow from their covariance, and the
    normalisation folds into the pointwise weights.
    """

    def widen(self, x: Tensor) -> Tensor:
        norm: Any = self.norm
        weight, mean, variance = self.pointwise.weight.flatten(1), norm.running_mean, norm.running_var
        if self.training:
            with torch.autocast(x.device.type, enabled=False):
                values = x.transpose(0, 1).flatten(1).contiguous().float()
                count, centre = values.shape[1], values.mean(1)
                values = values - centre[:, None]
                covariance = (values[:, None] * values).mean(2)
                mean, variance = weight @ centre, (weight @ covariance * weight).sum(1).clamp_min(0)
            norm.running_mean.lerp_(mean.detach(), norm.momentum)
            norm.running_var.lerp_(variance.detach() * count / (count - 1), norm.momentum)
            norm.num_batches_tracked += 1
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return F.conv2d(x, (weight * scale[:, None])[..., None, None], norm.bias - mean * scale)


class SqueezeExcite(nn.Module):
    """Eqs. 4-6, on tokens. Scaling channels commutes with averaging over patches, and is cheaper after it."""

    def __init__(self, width: int, ratio: int):
        super().__init__()
        hidden = max(1, width // ratio)
        self.gate = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width), nn.Sigmoid())

    def forward(self, tokens: Tensor) -> Tensor:
        return tokens * self.gate(tokens.mean(1, keepdim=True))


class EncoderLayer(nn.Module):
    """Eqs. 7-13."""

    def __init__(self, width: int, heads: int, feedforward: int):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.feedforward = nn.Sequential(
            nn.Linear(width, feedforward), nn.ReLU(inplace=True), nn.Linear(feedforward, width)
        )
        self.feedforward_norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = self.attention_norm(tokens + self.out(attended))
        return self.feedforward_norm(tokens + self.feedforward(tokens))


def sinusoids(grid: tuple[int, int], width: int) -> Tensor:
    """A fixed encoding of each token's row and column: (tokens, width)."""
    frequencies = 100 ** -torch.linspace(0, 1, -(-width // 4))
    positions = torch.cartesian_prod(torch.arange(grid[0]), torch.arange(grid[1]))
    angles = (positions[..., None] * frequencies).flatten(1)
    return torch.cat([angles.sin(), angles.cos()], 1)[:, :width]


class Encoder(nn.Module):
    def __init__(self, options: SETransformerOptions, grid: tuple[int, int]):
        super().__init__()
        self.norm = nn.LayerNorm(options.width)
        self.layers = nn.Sequential(
            *(EncoderLayer(options.width, options.heads, options.feedforward) for _ in range(options.depth))
        )
        position = sinusoids(grid, options.width)
        self.position: Tensor
        if options.position_encoding == "learned":
            self.position = nn.Parameter(0.02 * torch.randn_like(position))
        elif options.position_encoding == "none":
            self.register_buffer("position", torch.zeros_like(position), False)
        else:
            self.register_buffer("position", position, False)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.layers(self.norm(tokens) + self.position)


class Bidirectional(nn.Module):
    """Eqs. 14-16: both directions' states at every token."""

    def __init__(self, kind: type[nn.LSTM] | type[nn.GRU], width: int, units: int):
        super().__init__()
        self.cells = kind(width, units, batch_first=True, bidirectional=True)

    def forward(self, tokens: Tensor) -> Tensor:
        self.cells.flatten_parameters()  # cuDNN wants them in one block, which a copied model's are not.
        with torch.autocast(tokens.device.type, enabled=False):  # Rounding errors add up along a sequence.
            return self.cells(tokens.float())[0]


class SETransformer(Classifier):
    def __init__(self, options: SETransformerOptions, num_classes: int, image_size: tuple[int, int]):
        super().__init__()
        part = Parts()
        columns = options.token_grid or round(image_size[1] / PIXELS_PER_TOKEN)
        self.grid = (max(1, round(columns * image_size[0] / image_size[1])), columns)
        first, second = options.stem_widths
        width, units = options.width, options.recurrent_units
        self.matrix_bound = width >= 128
        with part("stem"):
            self.stem = nn.Sequential(
                FirstBlock(3, first),
                SeparableBlock(first, second),
                nn.Conv2d(second, width, 3, options.projection_stride, padding=1, bias=False),  # Eq. 3
                nn.BatchNorm2d(width),
                nn.ReLU(inplace=True),
            )
        with part("se"):
            self.se = SqueezeExcite(width, options.se_ratio) if options.se else nn.Identity()
        with part("transformer"):
            self.transformer = Encoder(options, self.grid) if options.transformer else nn.Identity()
        with part("bilstm"):
            self.bilstm = Bidirectional(nn.LSTM, width, units) if options.bilstm else nn.Identity()
            width = 2 * units if options.bilstm else width
        with part("bigru"):
            self.bigru = Bidirectional(nn.GRU, width, units) if options.bigru else nn.Identity()
            width = 2 * units if options.bigru else width
        with part("dense"):
            self.dense = nn.Sequential(nn.Linear(width, options.dense_units), nn.ReLU(), nn.Dropout(options.dropout))
        with part("head"):
            self.head = nn.Linear(options.dense_units, num_classes)

    def feature_map(self, images: Tensor) -> Tensor:
        return self.stem(images.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))

    def embed(self, features: Tensor) -> Tensor:
        tokens = F.adaptive_avg_pool2d(features, self.grid).flatten(2).transpose(1, 2)
        return self.dense(self.bigru(self.bilstm(self.transformer(self.se(tokens)))).mean(1))

    def classify(self, embedding: Tensor) -> Tensor:
        return self.head(embedding)
