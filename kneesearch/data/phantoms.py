"""Synthetic knee radiographs for demos and tests. With the grade, the joint narrows and the bone fades.

In the phantoms with spots, the two diseased grades look alike and differ only in where two bright spots lie. A model
needs to know positions to tell them apart. In the SE-Transformer, only the transformer knows them.
"""

import csv
from pathlib import Path

import cv2
import numpy as np

VERSION = 1
SIDE = 128
SPOT_RADIUS = 0.18
CLASSES = ("healthy", "moderate", "severe")
MARKER = "SYNTHETIC.txt"
"""A data folder with this file is labelled as synthetic wherever its results appear."""


def draw(grade: int, rng: np.random.Generator) -> np.ndarray:
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    tilt = rng.normal(0, 0.06)
    x, y = x + tilt * y + rng.normal(0, 0.05), y - tilt * x + rng.normal(0, 0.06)
    gap = max(0.015, 0.13 - 0.05 * grade + rng.normal(0, 0.016))
    density = 0.56 - 0.1 * grade + rng.normal(0, 0.04)

    def inside(distance: np.ndarray) -> np.ndarray:
        return np.clip(0.5 + distance / 0.04, 0, 1)

    def noise(sigma: float) -> np.ndarray:
        field = cv2.GaussianBlur(rng.normal(size=x.shape), (0, 0), sigma)
        return field / field.std()

    shaft = rng.uniform(0.3, 0.38) + rng.uniform(0.26, 0.34) * np.exp(-((y / 0.5) ** 2))
    condyles = 0.1 * np.exp(-((x / 0.14) ** 2)) + 0.7 * x**4
    plateau = 0.3 * x**4 - 0.06 * np.exp(-((x / 0.1) ** 2))
    bone = inside(shaft - abs(x)) * np.maximum(inside(-y - gap - condyles), inside(y - gap - plateau))
    tissue = inside(0.88 - abs(x)) * 0.2
    image = 0.06 + tissue + bone * density * (1 + 0.13 * noise(1.5)) + 0.02 * noise(1.5) + 0.02 * noise(8)
    return (255 * image.clip(0, 1)).astype(np.uint8)


def draw_with_spots(grade: int, rng: np.random.Generator) -> np.ndarray:
    """The spots are higher than the joint if moderate, lower if severe, and either if healthy.

    They lie in the empty background, far from anything that would show a small convolution where they are.
    """
    knee = cv2.resize(draw(min(grade, 1), rng), (SIDE // 2, SIDE), interpolation=cv2.INTER_AREA)
    knee = np.pad(knee / 255, ((0, 0), (SIDE // 4, SIDE // 4)), constant_values=0.06)
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    level = (rng.choice((-1, 1)), -1, 1)[grade] * rng.uniform(0.2, 0.35)
    spots = np.clip((SPOT_RADIUS - np.hypot(abs(x) - 0.8, y - level)) / 0.04, 0, 1)
    return (255 * (knee + 0.9 * spots).clip(0, 1)).astype(np.uint8)


def write(folder: Path, patients: int, spots: bool = False) -> None:
    """Both knees of each patient, with a manifest."""
    (folder / "images").mkdir(parents=True)
    (folder / MARKER).write_text("These images are generated phantoms, not radiographs of people.\n")
    with (folder / "manifest.csv").open("w", newline="") as file:
        manifest = csv.writer(file)
        manifest.writerow(["image", "patient", "label", "side"])
        for patient in range(patients):
            rng = np.random.default_rng(patient)
            for side in ("left", "right"):
                grade = patient % len(CLASSES) if rng.random() < 0.75 else int(rng.integers(len(CLASSES)))
                name = f"images/synthetic-{patient:05}-{side}.png"
                image = draw_with_spots(grade, rng) if spots else draw(grade, rng)
                # Uncompressed, or the file's size would give the grade away.
                cv2.imencode(".png", image, [cv2.IMWRITE_PNG_COMPRESSION, 0])[1].tofile(folder / name)
                manifest.writerow([name, f"synthetic-{patient:05}", CLASSES[grade], side])
