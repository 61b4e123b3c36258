"""Swin-O-NETS: a Swin encoder with channel attention, a U-shaped decoder with fusion, and a FELN head.

Equation numbers are the paper's. docs/models.md lists the choices made where it is silent.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kneesearch.errors import InputError
from kneesearch.models.classifier import Classifier, Parts, grey
from kneesearch.models.feln import FELN
from kneesearch.models.windows import ChannelAttention, SwinBlock
from kneesearch.spec.families import SwinONetsOptions

PATCH = 4
# Takes a block's name, width, whether its windows are shifted, and its share of the drop-path rate.
BlockFactory = Callable[[str, int, bool, float], SwinBlock]


def resize(x: Tensor, like: Tensor) -> Tensor:
    """Bring a (N, rows, columns, channels) map to another's grid: by averaging down, or by repeating."""
    if x.shape[1:3] == like.shape[1:3]:
        return x
    scale = F.adaptive_avg_pool2d if x.shape[2] > like.shape[2] else F.interpolate
    return scale(x.permute(0, 3, 1, 2), (like.shape[1], like.shape[2])).permute(0, 2, 3, 1)


class PatchEmbedding(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.proj = nn.Conv2d(1, width, PATCH, PATCH)
        self.norm = nn.LayerNorm(width)

    def forward(self, images: Tensor) -> Tensor:
        images = F.pad(images, (0, -images.shape[3] % PATCH, 0, -images.shape[2] % PATCH))
        return self.norm(self.proj(images).permute(0, 2, 3, 1))


class PatchMerging(nn.Module):
    def __init__(self, width: int):
        super().__init__()
        self.norm = nn.LayerNorm(4 * width)
        self.reduction = nn.Linear(4 * width, 2 * width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = F.pad(x, (0, 0, 0, x.shape[2] % 2, 0, x.shape[1] % 2))
        x = x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2, 5).flatten(3)
        return self.reduction(self.norm(x))


class Stage(nn.Module):
    def __init__(self, downsample: nn.Module, blocks: list[SwinBlock]):
        super().__init__()
        self.downsample = downsample
        self.blocks = nn.Sequential(*blocks)

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.downsample(x))


class UpStep(nn.Module):
    """One decoder level (Eqs. 19-22): upsample, join the skip connection, refine."""

    def __init__(self, coarse: int, width: int, refine: nn.Module):
        super().__init__()
        # One linear layer over the concatenation, in two halves so that the coarse half runs on fewer positions.
        self.from_below = nn.Linear(coarse, width, bias=False)
        self.from_skip = nn.Linear(width, width)
        self.refine = refine

    def forward(self, below: Tensor, skip: Tensor) -> Tensor:
        return self.refine(resize(self.from_below(below), skip) + self.from_skip(skip))


class Fusion(nn.Module):
    """The decoder, the sum of all its levels (Eq. 23), and the last attention layer."""

    def __init__(self, widths: list[int], block: BlockFactory):
        super().__init__()
        half, full = max(4, widths[0] // 6), max(4, widths[0] // 12)
        self.full_resolution = nn.Sequential(nn.Conv2d(1, full, 3, padding=1), nn.ReLU(inplace=True))
        self.half_resolution = nn.Sequential(nn.Conv2d(full, half, 3, 2, padding=1), nn.ReLU(inplace=True))
        levels = [*reversed(widths), half, full]
        self.steps = nn.ModuleList(
            UpStep(
                levels[i],
                width,
                block(f"decoder{i}", width, i % 2 == 1, 0.0) if i < len(widths) - 1 else nn.ReLU(),
            )
            for i, width in enumerate(levels[1:])
        )
        self.to_common = nn.ModuleList(nn.Linear(width, widths[1]) for width in levels[1:])
        self.last_attention = block("last", widths[1], False, 0.0)
        self.norm = nn.LayerNorm(widths[1])
        self.out = nn.Linear(widths[1], widths[-1])

    def forward(self, images: Tensor, stages: list[Tensor]) -> Tensor:
        full = self.full_resolution(images).contiguous(memory_format=torch.channels_last)
        shallow = [level.permute(0, 2, 3, 1) for level in (self.half_resolution(full), full)]
        x, *skips = stages[::-1] + shallow
        levels = []
        for step, to_common, skip in zip(self.steps, self.to_common, skips, strict=True):
            x = step(x, skip)
            levels.append(to_common(resize(x, skips[0])))
        return self.out(self.norm(self.last_attention(torch.stack(levels).sum(0))))


class SwinONets(Classifier):
    def __init__(self, options: SwinONetsOptions, num_classes: int, image_size: tuple[int, int]):
        super().__init__()
        part = Parts()

        def block(name: str, width: int, shifted: bool, depth: float) -> SwinBlock:
            return SwinBlock(
                width,
                heads=width // options.head_width,
                window=options.window,
                shifted=shifted,
                spatial=not options.mhcsa or options.attention == "dual",
                channel=options.mhcsa,
                drop_path=options.drop_path * depth,
                part=lambda inner: part(f"{name}.{inner}"),
            )

        widths = [options.width * 2**stage for stage in range(len(options.depths))]
        self.matrix_bound = options.width >= 64
        with part("encoder"):
            self.patch_embed = PatchEmbedding(options.width)
            self.layers = nn.ModuleList()
            for stage, (width, depth) in enumerate(zip(widths, options.depths, strict=True)):
                above = sum(options.depths[:stage])
                blocks = [
                    block(f"encoder{above + i}", width, i % 2 == 1, (above + i) / sum(options.depths))
                    for i in range(depth)
                ]
                self.layers.append(Stage(PatchMerging(width // 2) if stage else nn.Identity(), blocks))
            self.top_norm = nn.LayerNorm(widths[-1])
        with part("fusion"):
            self.fusion = Fusion(widths, block) if options.fusion else None
        with part("head"):
            self.head = nn.Linear(widths[-1], num_classes)
        self.feln = FELN(options.feln_hidden, options.feln_kernel == "rbf") if options.feln else None
        if options.pretrained or options.weights:
            from kneesearch.models.timm_models import create  # timm takes seconds to import.

            self._start_from(create(options, num_classes=0).state_dict(), options.name)

    def _start_from(self, weights: dict[str, Tensor], name: str) -> None:
        """Load a timm Swin into the encoder. New branches start at zero, so they add nothing at first."""
        last_stage = f"layers.{len(self.layers)}.downsample.norm.weight" not in weights
        for key, own in self.state_dict().items():
            source = key.replace("top_norm.", "norm.") if last_stage else key
            if source.startswith(("patch_embed.", "layers.", "norm.")) and "channel_attn" not in key:
                if source not in weights or weights[source].shape != own.shape:
                    raise InputError(
                        f"model: {name} has no weights of shape {tuple(own.shape)} for {key}. "
                        "Set width, depths, head_width and window to those of that model."
                    )
                own.copy_(weights[source])
        new = [attn.proj for attn in self.layers.modules() if isinstance(attn, ChannelAttention)]
        for layer in [*new, self.fusion.out] if self.fusion else new:
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def feature_map(self, images: Tensor) -> Tensor:
        images = grey(images)
        x = self.patch_embed(images)
        stages = []
        for stage in self.layers:
            x = stage(x)
            stages.append(x)
        x = self.top_norm(x)
        if self.fusion:
            fused = self.fusion(images, stages)
            x = resize(x, fused) + fused
        return x.permute(0, 3, 1, 2)

    def classify(self, embedding: Tensor) -> Tensor:
        """The linear head trains the backbone. FELN takes over once it has been fitted."""
        return self.feln(embedding) if self.feln and self.feln.fitted else self.head(embedding)
