"""Patches without a knee in which the network still sees one. Training returns to them."""

import clutter
import cv2
import numpy as np
import torch
from scenes import MISTAKE_SIDE, Scenes

from kneesearch.data.knees.finding import rescale
from kneesearch.data.knees.network import JOINT_WIDTH, STRIDE, local_contrast

SIDE = clutter.SIDE
PICTURES = 128
KEPT = 24


def without_knee(scenes: Scenes) -> np.ndarray:
    """Clutter, or a part of a radiograph that is away from the joint, upside down, or far too close."""
    if scenes.chance(0.45):
        return clutter.draw(scenes.rng)
    choose, uniform = scenes.random.choice, scenes.random.uniform
    source = choose(scenes.sources[choose(["osteoporosis"] * 4 + ["kl", "digital_knee"])])
    picture, (x, y, width) = source.sizes[0], source.joints[0]
    parts = [picture[: max(0, int(y - 0.6 * width))], picture[int(y + 0.5 * width) :], picture[::-1], picture.T]
    part = choose(parts)
    if scenes.chance(0.5) and min(part.shape) > 0.5 * width:
        picture, octaves = part, uniform(-0.3, 1.5)
    else:
        octaves = uniform(1.3, 2.8)
    reach = round(SIDE / 2 * width / JOINT_WIDTH / 2**octaves)
    column = round(x + uniform(-0.7, 0.7) * width) % picture.shape[1]
    patch = cv2.getRectSubPix(np.ascontiguousarray(picture), (2 * reach, 2 * reach), (column, uniform(0, len(picture))))
    return rescale(patch, SIDE / len(patch))


@torch.no_grad()
def mistakes(model: torch.nn.Module, scenes: Scenes) -> list[np.ndarray]:
    pictures = [without_knee(scenes) for _ in range(PICTURES)]
    contrast = torch.from_numpy(np.stack([local_contrast(picture) for picture in pictures]))[:, None]
    with torch.autocast("cpu", torch.bfloat16):
        logits = model.eval()(contrast.contiguous(memory_format=torch.channels_last))[:, 0].float().numpy()
    model.train()
    patches = []
    for index in np.argsort(-logits.max(axis=(1, 2)))[:KEPT]:
        row, column = np.unravel_index(logits[index].argmax(), logits[index].shape)
        top, left = np.clip(STRIDE * np.array([row, column]) - MISTAKE_SIDE // 2, 0, SIDE - MISTAKE_SIDE)
        patches.append(pictures[index][top : top + MISTAKE_SIDE, left : left + MISTAKE_SIDE].copy())
    return patches
