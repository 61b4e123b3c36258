"""Training pictures: knees of any tone, scale and framing, alone or side by side, and pictures without one."""

import math
import random
from collections import deque

import cv2
import numpy as np
from clutter import add_shape, write
from sources import Source

from kneesearch.data.knees.network import JOINT_WIDTH, STRIDE, local_contrast

SIDE = 96
MISTAKE_SIDE = 112
SHARES = {"kl": 0.37, "osteoporosis": 0.35, "digital_knee": 0.23, "phantoms": 0.05}
CELL_Y, CELL_X = np.mgrid[0:SIDE:STRIDE, 0:SIDE:STRIDE] + 0.5
LEVELS = np.linspace(0, 1, 256)


class Scenes:
    """An endless, seeded supply. A joint is a row of x, y, width and the precision of its label."""

    def __init__(self, sources: dict[str, list[Source]], clutter: list[np.ndarray], seed: int) -> None:
        self.sources, self.clutter = sources, clutter
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.mistakes: deque[np.ndarray] = deque(maxlen=4000)
        self.grain = self.rng.standard_normal((256, SIDE, SIDE), np.float32)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def backdrop(self) -> np.ndarray:
        left, top = self.random.randrange(SIDE), self.random.randrange(SIDE)
        return self.random.choice(self.clutter)[top : top + SIDE, left : left + SIDE].copy()

    def mistake(self) -> np.ndarray:
        left, top = (self.random.randrange(MISTAKE_SIDE - SIDE) for _ in range(2))
        patch = self.random.choice(self.mistakes)[top : top + SIDE, left : left + SIDE]
        return patch[:, :: self.random.choice([-1, 1])].copy()

    def radiograph(self, x: float, y: float, octaves: float, turn: float = 0) -> tuple[np.ndarray, list]:
        """A source with one of its joints at (x, y), so many doublings wider than the network knows best."""
        kind = self.random.choices(list(SHARES), list(SHARES.values()))[0]
        if not (0 < y < SIDE and octaves > -1):
            kind = "osteoporosis"  # Only whole films have much to show away from the joint.
        source = self.random.choice(self.sources[kind])
        joint = self.random.choice(source.joints)
        scale = JOINT_WIDTH * 2**octaves / joint[2]
        level = min(3, max(0, round(-math.log2(scale) - 0.1)))
        # The images of digital_knee are already flattened, some to half their height.
        stretch = 2 ** self.random.gauss(0.05 if kind == "digital_knee" else -0.12, 0.3)
        angle = math.radians(turn + self.random.gauss(0, 9))
        rotation = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        linear = rotation * [self.random.choice([-scale, scale]), scale * stretch]
        shift = [x, y] - linear @ joint[:2]
        matrix = np.column_stack([linear * 2**level, shift + linear.sum(1) * 2**level / 2 - 0.5])
        picture = np.full((SIDE, SIDE), self.random.choice([0, 0, 10, 30, 255, self.random.randrange(256)]), np.uint8)
        if self.chance(0.1):
            picture = self.backdrop()
        border = cv2.BORDER_REPLICATE if self.chance(0.35) else cv2.BORDER_TRANSPARENT
        cv2.warpAffine(source.sizes[level], matrix, (SIDE, SIDE), picture, borderMode=border)
        return picture, [(*(linear @ each[:2] + shift), each[2] * scale, source.precision) for each in source.joints]

    def compose(self) -> tuple[np.ndarray, list]:
        uniform, kind = self.random.uniform, self.random.random()
        if self.mistakes and self.chance(0.18):
            return self.mistake(), []
        if kind < 0.08:
            return self.backdrop(), []
        if kind < 0.11:  # On its side or upside down.
            return self.radiograph(48, 48, uniform(-1, 1), self.random.choice([90, 180, 270]))[0], []
        if kind < 0.2:  # Shafts.
            octaves = uniform(-1, 1.7)
            away = self.random.choice([-1, -1, 1]) * uniform(50, 60 + 130 * 2**octaves)
            return self.radiograph(uniform(20, 76), 48 + away, octaves)
        if kind < 0.26:  # Far too small or too large.
            return self.radiograph(uniform(0, 96), uniform(0, 96), self.random.choice([-1, 1]) * uniform(1, 2.3))
        if kind < 0.38:  # Side by side.
            octaves, y = uniform(-0.6, 0.3), uniform(25, 70)
            half = JOINT_WIDTH * 2**octaves * uniform(0.55, 0.8)
            (left, on_left), (right, on_right) = (
                self.radiograph(48 + dx, y + uniform(-6, 6), octaves) for dx in (-half, half)
            )
            joints = [each for each in on_left if each[0] < 48] + [each for each in on_right if each[0] > 48]
            return np.hstack([left[:, :48], right[:, 48:]]), joints
        return self.radiograph(uniform(26, 70), uniform(26, 70), self.random.triangular(-0.8, 0.8))

    def frame(self, joints: list) -> tuple[int, int, int, int]:
        """The left, top, right and bottom at which the picture ends."""
        if self.chance(0.5 if joints else 0.7):
            return 0, 0, SIDE, SIDE
        x, y, width = joints[0][:3] if joints else (48, 48, JOINT_WIDTH)
        if not (20 < x < 76 and 20 < y < 76):
            x, y = 48, 48
        uniform, width = self.random.uniform, min(max(width, 24), 60)
        edges = (
            x - uniform(0.45, 1.1) * width,
            y - uniform(0.12, 1) * width,
            x + uniform(0.45, 1.1) * width,
            y + uniform(0.1, 0.9) * width,
        )
        left, top, right, bottom = (min(max(round(edge), 0), SIDE) for edge in edges)
        return left, top, right, bottom

    def develop(self, picture: np.ndarray) -> np.ndarray:
        """Markers, metal, exposure, sharpness and grain."""
        if self.chance(0.1):
            write(picture, self.rng, 1)
        if self.chance(0.12):
            add_shape(picture, self.rng, 16)
        if self.chance(0.12):
            picture = cv2.createCLAHE(self.random.uniform(1, 4), (3, 3)).apply(picture)
        curve = LEVELS**2 ** self.random.gauss(0, 0.6)
        if self.chance(0.2):
            curve = np.clip(curve * self.random.uniform(1, 1.35) - self.random.uniform(0, 0.15), 0, 1)
        values = cv2.LUT(picture, (255 * curve).astype(np.float32))
        if self.chance(0.3):
            values = cv2.GaussianBlur(values, (5, 5), self.random.uniform(0.4, 1.1))
        if self.chance(0.35):
            values += self.random.choice(self.grain) * self.random.uniform(0, 6)
        return -values if self.chance(0.4) else values

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """The network's input, and what it should answer."""
        picture, joints = self.compose()
        left, top, right, bottom = self.frame(joints)
        contrast = np.zeros((SIDE, SIDE), np.float32)
        contrast[top:bottom, left:right] = local_contrast(self.develop(picture)[top:bottom, left:right])
        return contrast, targets(
            [each for each in joints if left - 4 < each[0] < right + 4 and top - 4 < each[1] < bottom + 4], left, right
        )


def targets(joints: list, left: int, right: int) -> np.ndarray:
    """For each cell: whether it lies on a joint, the weight of that, the way to the joint, and the weight of that."""
    wanted = np.zeros((6, *CELL_X.shape), np.float32)
    wanted[1] = 1
    for x, y, width, precision in joints:
        octaves = abs(math.log2(width / JOINT_WIDTH))
        if octaves > 1.1:
            continue
        distance = np.hypot(x - CELL_X, y - CELL_Y)
        wanted[1][distance < max(12, 0.33 * width)] = 0
        if octaves < 0.55 and left < x - 0.3 * width and x + 0.3 * width < right:
            wanted[0][distance < 7], wanted[1][distance < 7] = 1, 1
        near = distance < 11
        wanted[2][near], wanted[3][near] = (x - CELL_X[near]) / STRIDE, (y - CELL_Y[near]) / STRIDE
        wanted[4][near], wanted[5][near] = math.log(width / JOINT_WIDTH), precision
    return wanted
