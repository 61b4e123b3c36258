"""Window attention over positions and over channels, and the Swin block that holds them.

Swin (Liu et al., 2021) shifts its windows by rolling the map and masking the pairs of positions that
wrapped around. Channel attention sums over positions, so no such mask applies to it. Here the map is padded
instead: the border cuts the shifted windows short, and nothing wraps. Maps are (N, rows, columns, channels).
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Windows:
    """How one map is cut into windows. A side that fits one window is neither padded nor shifted."""

    rows: int
    columns: int
    window: int
    shifted: bool

    @property
    def shape(self) -> tuple[int, int]:
        return min(self.window, self.rows), min(self.window, self.columns)

    def _padding(self, side: int) -> tuple[int, int]:
        if side <= self.window:
            return 0, 0
        before = self.window - self.window // 2 if self.shifted else 0
        return before, -(before + side) % self.window

    def split(self, x: Tensor, parts: int, heads: int) -> list[Tensor]:
        """Each part of the channels as (N, windows, heads, positions, channels), with zeros beyond the border."""
        padding = (*self._padding(self.columns), *self._padding(self.rows))
        if any(padding):
            x = F.pad(x, (0, 0, *padding))
        x = x.unflatten(3, (parts, heads, -1)).unflatten(2, (-1, self.shape[1])).unflatten(1, (-1, self.shape[0]))
        return [part.permute(0, 1, 3, 5, 2, 4, 6).contiguous().flatten(4, 5).flatten(1, 2) for part in x.unbind(5)]

    def join(self, x: Tensor) -> Tensor:
        """The map of one such part."""
        (top, bottom), (left, _) = self._padding(self.rows), self._padding(self.columns)
        down = (top + self.rows + bottom) // self.shape[0]
        x = x.unflatten(3, self.shape).unflatten(1, (down, -1)).permute(0, 1, 4, 2, 5, 3, 6).contiguous()
        x = x.flatten(5).flatten(3, 4).flatten(1, 2)
        return x[:, top : top + self.rows, left : left + self.columns].contiguous()

    def inside(self, like: Tensor) -> Tensor:
        """(windows, positions): 1 within the map, 0 in the padding."""
        return self.split(like.new_ones(1, self.rows, self.columns, 1), 1, 1)[0][0, :, 0, :, 0]


class WindowAttention(nn.Module):
    """The projections around an attention that works within each window and head."""

    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, windows: Windows) -> Tensor:
        """All are (N, windows, heads, positions, channels)."""
        raise NotImplementedError

    def forward(self, x: Tensor, windows: Windows) -> Tensor:
        query, key, value = windows.split(self.qkv(x), 3, self.heads)
        return self.proj(windows.join(self.attend(query, key, value, windows)))


class SpatialAttention(WindowAttention):
    """W-MSA and SW-MSA, with Swin's relative position bias (Eqs. 3 and 5)."""

    def __init__(self, width: int, heads: int, window: int):
        super().__init__(width, heads)
        self.relative_position_bias_table = nn.Parameter(0.02 * torch.randn((2 * window - 1) ** 2, heads))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, windows: Windows) -> Tensor:
        positions = torch.cartesian_prod(*(torch.arange(side, device=query.device) for side in windows.shape))
        offsets = positions[:, None] - positions + windows.window - 1
        index = offsets[..., 0] * (2 * windows.window - 1) + offsets[..., 1]
        bias = F.embedding(index, self.relative_position_bias_table).permute(2, 0, 1)
        mask = (bias + windows.inside(query).log()[:, None, None]).flatten(0, 1)[None].to(query.dtype)
        query, key, value = (x.flatten(1, 2) for x in (query, key, value))
        if query.is_cuda:
            return F.scaled_dot_product_attention(query, key, value, mask).unflatten(1, (-1, self.heads))
        # On a CPU, that has no kernel for a mask with a gradient, and its fallback is slower than this.
        weights = torch.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)
        return (weights @ value).unflatten(1, (-1, self.heads))


class ChannelAttention(WindowAttention):
    """MHCSA (Eqs. 7-9): within a window, the channels of each head attend to one another."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, windows: Windows) -> Tensor:
        scale = windows.inside(query).sum(1).rsqrt()[:, None, None, None]
        return value @ ((query.mT @ key) * scale).softmax(-1).mT


class SwinBlock(nn.Module):
    """Eqs. 3-6, or Eqs. 10-13 with channel attention. Names follow timm's, so that its weights load."""

    def __init__(
        self,
        width: int,
        *,
        heads: int,
        window: int,
        shifted: bool,
        spatial: bool,
        channel: bool,
        drop_path: float,
        part: Callable,
    ):
        super().__init__()
        self.window, self.shifted = window, shifted
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        with part("spatial"):
            self.attn = SpatialAttention(width, heads, window) if spatial else None
        with part("channel"):
            self.channel_attn = ChannelAttention(width, heads) if channel else None
        with part("mlp"):
            self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})
        self.drop_path = drop_path

    def add(self, x: Tensor, branch: Tensor) -> Tensor:
        """Stochastic depth: in training, the branch is dropped for some images."""
        if not (self.training and self.drop_path):
            return x + branch
        return x + branch * F.dropout(branch.new_ones(len(x), 1, 1, 1), self.drop_path)

    def forward(self, x: Tensor) -> Tensor:
        windows = Windows(x.shape[1], x.shape[2], self.window, self.shifted)
        normed = self.norm1(x)
        first, *others = (attn(normed, windows) for attn in (self.attn, self.channel_attn) if attn)
        x = self.add(x, sum(others, first))
        return self.add(x, self.mlp["fc2"](F.gelu(self.mlp["fc1"](self.norm2(x)))))
