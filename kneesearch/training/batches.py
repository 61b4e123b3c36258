"""From cached bytes to a model's input: the order of the images, normalisation and augmentation."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from kneesearch.spec.settings import Augment, Preprocess, Settings


def to_input(images: Tensor, preprocess: Preprocess) -> Tensor:
    """(N, H, W) bytes to (N, 1, H, W) floats."""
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


def warp(images: Tensor, warps: Tensor) -> Tensor:
    grid = F.affine_grid(warps, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)
