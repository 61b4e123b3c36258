"""Train the network that tells how much a knee's image was stretched, and write its weights into the package.

    python detector/train_proportions.py DATA

It learns from knees of natural shape that are stretched at random. The Digital Knee images are stretched already, by
unknown amounts, so it never sees them.
"""

import math
import random
import time

import cv2
import numpy as np
import sources
import torch
from scenes import LEVELS
from torch import nn
from train import BATCH, block, export, start

from kneesearch.data.knees import Knee
from kneesearch.data.knees.cropping import MOST_STRETCH
from kneesearch.data.knees.proportions import HEIGHT, JOINT_WIDTH, WEIGHTS, WIDTH, view

SHARES = {"kl": 0.65, "osteoporosis": 0.32, "phantoms": 0.03}


def network() -> nn.Module:
    """It gives the logarithm of the stretch."""
    detail = block(1, 16, 5, 2), block(16, 24, stride=2), block(24, 24), block(24, 48, stride=2)
    shape = block(48, 48), block(48, 48, stride=2)
    return nn.Sequential(*detail, *shape, nn.Flatten(), nn.Linear(48 * (HEIGHT // 16) * (WIDTH // 16), 1))


def draw(knees: dict[str, list[sources.Source]], rng: random.Random) -> tuple[np.ndarray, float]:
    """A stretched knee of any tone and tilt, often cut off near the joint, and the logarithm of its stretch."""
    source = rng.choice(knees[rng.choices(list(SHARES), list(SHARES.values()))[0]])
    level = int(source.joints[0, 2] > 3 * JOINT_WIDTH)
    image, (x, y, size) = source.sizes[level], rng.choice(source.joints) / 2**level
    stretch = MOST_STRETCH ** rng.triangular(-1.2, 1.2)
    # Above, below, to the left and to the right, in joint widths of the stretched picture.
    reach = np.array([rng.uniform(0.15, 1), rng.uniform(0.12, 0.9), rng.uniform(0.5, 1), rng.uniform(0.5, 1)])
    edges = np.array([y, y, x, x]) + size * reach * [-1 / stretch, 1 / stretch, -1, 1]
    top, bottom, left, right = edges.clip(0, np.repeat(image.shape, 2)).astype(int)
    x, y, shown = x - left, y - top, image[top:bottom, left:right]
    turn = cv2.getRotationMatrix2D((x, y), rng.gauss(0, 5), 1)
    shown = cv2.warpAffine(shown, turn, shown.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    shown = cv2.LUT(shown, (255 * LEVELS ** (2 ** rng.gauss(0, 0.6))).astype(np.uint8))
    found = Knee(x + size * rng.gauss(0, 0.025), y + size * rng.gauss(0, 0.025), size * 2 ** rng.gauss(0, 0.06))
    seen = view(shown, found, 1 / stretch)
    return rng.choice([-1, 1]) * seen[:, :: rng.choice([-1, 1])], math.log(stretch)


def train(knees: dict[str, list[sources.Source]], steps: int) -> nn.Module:
    model, rng = network().to(memory_format=torch.channels_last), random.Random(0)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=steps, pct_start=0.1)
    recent = 0.0
    for step in range(1, steps + 1):
        pictures, wanted = zip(*[draw(knees, rng) for _ in range(BATCH)], strict=True)
        answers = model(torch.from_numpy(np.stack(pictures))[:, None])[:, 0]
        loss = nn.functional.smooth_l1_loss(answers, torch.tensor(wanted), beta=0.05)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        recent += loss.item()
        if step % 500 == 0:
            print(f"step {step}: loss {recent / 500:.3f}, {time.process_time():.0f} CPU s", flush=True)
            recent = 0.0
    return model.eval()


def main() -> None:
    arguments = start(__doc__, 4000, WEIGHTS)
    model = train(sources.load(arguments.data, np.random.default_rng(0)), arguments.steps)
    export(model, (HEIGHT, WIDTH), [0], arguments.out)


if __name__ == "__main__":
    main()
