"""Train the knee detector and write its weights into the package.

    python detector/train.py DATA

DATA holds `kl/`, `osteoporosis/` and `digital_knee/`, which docs/knees.md credits.
"""

import argparse
import time
from pathlib import Path

import clutter
import cv2
import numpy as np
import onnx
import sources
import torch
from mining import mistakes
from scenes import SIDE, Scenes
from torch import nn
from torch.nn import functional

WEIGHTS = Path(__file__).parents[1] / "kneesearch/data/knees/detector.onnx"
BATCH = 32


def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Detector(nn.Module):
    """For each cell of 8 x 8 pixels: the logit of a joint, the way to its centre, and the logarithm of its width."""

    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Sequential(block(1, 16, 5, 2), block(16, 32, stride=2), block(32, 32), block(32, 48, stride=2))
        self.context = nn.ModuleList([block(48, 48), block(48, 48, dilation=2), block(48, 48), block(48, 48)])
        self.head = nn.Conv2d(48, 4, 1)
        nn.init.zeros_(self.head.weight)
        self.head.bias.data = torch.tensor([-4.0, 0, 0, 0])

    def forward(self, contrast: torch.Tensor) -> torch.Tensor:
        features = self.detail(contrast)
        for layer in self.context:
            features = features + layer(features)
        return self.head(features)


def losses(answers: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Of the confidence, the centre and the width."""
    present, weight, precision = wanted[:, 0], wanted[:, 1], wanted[:, 5]
    confidence = functional.binary_cross_entropy_with_logits(answers[:, 0], present, weight, reduction="sum")
    errors = (answers[:, 1:] - wanted[:, 2:5]).abs() * precision[:, None] / precision.sum().clamp(min=1)
    return torch.stack([confidence / (3 * len(answers)), errors[:, :2].sum(), 5 * errors[:, 2].sum()])


def train(scenes: Scenes, steps: int) -> Detector:
    model = Detector().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=steps, pct_start=0.1)
    recent = torch.zeros(3)
    for step in range(1, steps + 1):
        contrast, wanted = (
            torch.from_numpy(np.stack(each)) for each in zip(*[scenes.draw() for _ in range(BATCH)], strict=True)
        )
        with torch.autocast("cpu", torch.bfloat16):
            answers = model(contrast[:, None].contiguous(memory_format=torch.channels_last))
        parts = losses(answers.float(), wanted)
        optimizer.zero_grad()
        parts.sum().backward()
        optimizer.step()
        schedule.step()
        recent += parts.detach()
        if step % 50 == 0 and step > steps / 20:
            scenes.mistakes.extend(mistakes(model, scenes))
        if step % 1000 == 0:
            print(
                f"step {step}: losses {(recent / 1000).numpy().round(3)}, {time.process_time():.0f} CPU s", flush=True
            )
            recent.zero_()
    return model.eval()


def export(model: nn.Module, shape: tuple[int, int], free_axes: list[int], path: Path) -> None:
    program = torch.onnx.export(
        model.to(memory_format=torch.contiguous_format),
        (torch.zeros(2, 1, *shape),),
        input_names=["contrast"],
        dynamic_shapes=(dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC),),
        opset_version=18,
        verbose=False,
    )
    written = program.model_proto
    for node in written.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that trained.
    onnx.save(written, path)


def start(description: str, steps: int, out: Path) -> argparse.Namespace:
    """Read the command line, which has these defaults, and make the training repeatable."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--out", type=Path, default=out)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    return parser.parse_args()


def main() -> None:
    arguments = start(__doc__, 24000, WEIGHTS)
    rng = np.random.default_rng(0)
    scenes = Scenes(sources.load(arguments.data, rng), [clutter.draw(rng) for _ in range(3000)], seed=0)
    export(train(scenes, arguments.steps), (SIDE, SIDE), [0, 2, 3], arguments.out)


if __name__ == "__main__":
    main()
