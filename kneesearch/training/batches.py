"""From cached bytes to a model's input: the order of the images, normalisation and augmentation."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from kneesearch.spec.settings import Augment, Preprocess, Settings
from kneesearch.training.device import Images

MOST_GAMMA = 1.6
FINE_DETAIL = 1 / 64
"""Detail up to this share of the image's width is weakened or doubled."""


def to_input(images: Tensor, preprocess: Preprocess) -> Tensor:
    """(N, H, W) grey levels to (N, 1, H, W) floats."""
    x = images[:, None].float() / 255
    return F.layer_norm(x, x.shape[1:]) if preprocess.normalize else x


def to_scoring_input(images: Tensor, settings: Settings) -> Tensor:
    """`to_input`, softened as much as the training images were.

    Bilinear warping blurs by a variance of 1/6 pixel^2 on average. A model that has seen only warped images
    takes the grain of a sharp one for texture, and scores worse on it.
    """
    x, augment = to_input(images, settings.preprocess), settings.augment
    warps = (
        (augment.rotation, augment.max_degrees),
        (augment.scale, augment.max_scale),
        (augment.translation, augment.max_shift),
    )
    if not any(map(all, warps)):
        return x
    x = F.pad(x, (1, 1, 1, 1), "replicate")
    x = (x[..., :-2] + 10 * x[..., 1:-1] + x[..., 2:]) / 12
    return (x[..., :-2, :] + 10 * x[..., 1:-1, :] + x[..., 2:, :]) / 12


def epoch_order(labels: Tensor, balanced: bool, generator: torch.Generator) -> Tensor:
    """A permutation, or as many draws with every class equally likely."""
    if not balanced:
        return torch.randperm(len(labels), generator=generator)
    return torch.multinomial(1 / labels.bincount()[labels], len(labels), True, generator=generator)


def batch_slices(images: int, batch_size: int) -> list[slice]:
    """A last batch of one image is dropped, since batch normalisation cannot train on it."""
    return [slice(start, start + batch_size) for start in range(0, images - 1, batch_size)]


def draw_warps(count: int, augment: Augment, aspect: float, generator: torch.Generator) -> Tensor:
    """(count, 2, 3) affine maps for images `aspect` times as wide as high.

    All numbers are drawn whichever augmentations are on, so switching one off leaves the others unchanged.
    """
    turn, mirror, zoom, right, down = torch.rand(5, count, generator=generator) * 2 - 1
    angle = turn * math.radians(augment.max_degrees if augment.rotation else 0)
    scale = 1 + zoom * (augment.max_scale if augment.scale else 0)
    side = torch.where((mirror < 0) & augment.flip, -1.0, 1.0)
    shift = 2 * augment.max_shift if augment.translation else 0
    cos, sin = scale * angle.cos(), scale * angle.sin()
    entries = [cos * side, -sin / aspect, right * shift, sin * side * aspect, cos, down * shift]
    return torch.stack(entries, 1).view(count, 2, 3)


def vary_appearance(images: Tensor, drawn: Tensor, augment: Augment) -> Tensor:
    """(N, H, W) grey levels from 0 to 255, as another program might have exported them.

    `drawn` holds two numbers from -1 to 1 for each image.
    """
    tone, sharpness = drawn.T[..., None, None]
    x = images.float()
    if augment.tone:
        x = 255 * (x / 255) ** (MOST_GAMMA**tone)
    if augment.sharpness:
        side = 2 * math.ceil(x.shape[2] * FINE_DETAIL / 2) + 1
        x = x + sharpness * (x - F.avg_pool2d(x, side, 1, side // 2, count_include_pad=False))
    return x


def warp(images: Tensor, warps: Tensor) -> Tensor:
    grid = F.affine_grid(warps, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


class Augmentation:
    """The random changes for so many images, drawn at once. They do not depend on how the images are batched."""

    def __init__(
        self, settings: Settings, count: int, images: Images, warps: torch.Generator, appearances: torch.Generator
    ):
        self.settings, (height, width) = settings, images.size
        self.warps = draw_warps(count, settings.augment, width / height, warps).to(images.device)
        self.appearances = (torch.rand(count, 2, generator=appearances) * 2 - 1).to(images.device)

    def __call__(self, images: Tensor, positions: slice) -> Tensor:
        """A model's input, from the (N, H, W) bytes of the images at these positions."""
        varied = vary_appearance(images, self.appearances[positions], self.settings.augment)
        return warp(to_input(varied, self.settings.preprocess), self.warps[positions])
