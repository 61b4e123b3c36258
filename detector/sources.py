"""The pictures with a known joint that the detector learns from. No held-out image is among them."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from kneesearch.data import phantoms, read_image
from kneesearch.data.knees.cropping import JOINT_LEVEL, JOINT_SHARE

HERE = Path(__file__).parent
KL_JOINT = (0.5, JOINT_LEVEL, JOINT_SHARE)
PHANTOM_WIDTH = 0.62
LARGEST_JOINT = 200


@dataclass(frozen=True)
class Source:
    """A picture at halving sizes, and a row of x, y and width for each joint in the largest of them."""

    sizes: list[np.ndarray]
    joints: np.ndarray
    precision: float
    """How much the position and the width count in training. The KL crops share one label."""


def labelled_joints() -> dict[str, np.ndarray]:
    """The model-labelled joints of each image, from left to right."""
    joints = defaultdict(list)
    with (HERE / "joints.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            joints[row["image"]].append([float(row[key]) for key in ("x", "y", "width")])
    return {image: np.array(sorted(rows)) for image, rows in joints.items()}


def held_out() -> dict[str, str]:
    """The group of copies of each held-out image."""
    with (HERE / "held_out.csv").open(newline="") as file:
        return {row["image"]: row["group"] for row in csv.DictReader(file)}


def source(image: np.ndarray, joints: np.ndarray, precision: float) -> Source:
    scale = min(1, LARGEST_JOINT / joints[0, 2])
    sizes = [
        cv2.resize(image, None, fx=scale / step, fy=scale / step, interpolation=cv2.INTER_AREA) for step in (1, 2, 4, 8)
    ]
    return Source(sizes, joints * scale, precision)


def phantom(rng: np.random.Generator) -> Source:
    image = phantoms.draw(int(rng.integers(len(phantoms.CLASSES))), rng)
    # A phantom lies off centre at random. Its bone shows where.
    bone = cv2.blur(image, (3, 3)) > 85
    rows = np.arange(phantoms.SIDE)[40:88]
    x = np.nonzero(bone[rows])[1].mean() + 0.5
    profile = cv2.GaussianBlur(image[:, int(x) - 24 : int(x) + 24].mean(1), (0, 0), 2).ravel()
    y = rows[profile[rows].argmin()] + 0.5
    return source(image, np.array([[x, y, PHANTOM_WIDTH * phantoms.SIDE]]), 0.5)


def load(data: Path, rng: np.random.Generator) -> dict[str, list[Source]]:
    """The sources by kind."""
    kinds = defaultdict(list)
    kept_out = held_out()
    for name, joints in labelled_joints().items():
        if name not in kept_out:
            kinds[name.partition("/")[0]].append(source(read_image(data / name), joints, 1))
    # By name, so that the folders of grades play no part.
    for path in sorted((data / "kl/train").glob("*/*"), key=lambda path: path.name):
        image = read_image(path)
        kinds["kl"].append(source(image, np.array([KL_JOINT]) * len(image), 0.3))
    kinds["phantoms"] = [phantom(rng) for _ in range(200)]
    return kinds
