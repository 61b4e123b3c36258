"""The training step at 224 px on one core, against the same model in plain eager PyTorch at its default settings.

    python benchmarks/step_speed.py [BATCH]

Each is timed in a process of its own, since the allocator is set when a process starts. The product's step includes
augmentation. A step counts as three times the forward pass's FLOPs, and the peak is that of a large matrix product
in the precision that the step uses.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from plain import plain_model, plain_optimizer, plain_step

from kneesearch.machine import ALLOCATOR
from kneesearch.spec.settings import Settings
from kneesearch.training.costs import flops
from kneesearch.training.device import take_device
from kneesearch.training.loop import Training
from kneesearch.training.task import Task

SIDE, STEPS = 224, 4
TARGETS = {"se_transformer": 3, "swin_o_nets": 2}


def peak_flops(dtype):
    """By PyTorch's own product or by oneDNN's, which convolutions use. On AMD cores they differ twofold."""
    matrix, times = torch.randn(1024, 1024).to(dtype), []
    for given in [matrix, matrix.to_mkldnn()] * 20:
        started = time.perf_counter()
        torch.nn.functional.linear(given, matrix)
        times.append(time.perf_counter() - started)
    return 2 * 1024**3 / min(times)


def measure(family, mode, batch):
    torch.set_num_threads(1)
    images = np.random.default_rng(0).integers(256, size=(STEPS * batch, SIDE, SIDE), dtype=np.uint8)
    rows, marks, dtype = np.arange(len(images)), [], torch.float32
    train = {"batch_size": batch, "lr": 1e-5, "precision": "auto" if mode == "auto" else "float32"}
    settings = Settings(model={"family": family}, train=train)
    if mode == "plain":
        model = plain_model(5, SIDE, family=family)
        optimizer = plain_optimizer(model, settings.train.model_dump())
        for part in rows.reshape(STEPS, -1):
            plain_step(model, optimizer, torch.tensor(images[part, None]) / 255, torch.tensor(part % 5))
            marks.append(time.perf_counter())
    else:
        with tempfile.TemporaryDirectory() as scratch:
            np.save(path := Path(scratch, "images.npy"), images)
            task = Task(str(path), rows % 5, tuple("01234"), True, rows, rows[:2], rows[:0])
            training = Training(settings, 0, task, take_device(1, gpu=False))
            training.run_epoch(lambda share: marks.append(time.perf_counter()))
        model, dtype = training.model, training.dtype
    rate = batch / np.diff(marks).min()
    share = rate * 3 * flops(model.eval(), torch.zeros(1, 1, SIDE, SIDE)) / peak_flops(dtype)
    print(json.dumps([rate, share, str(dtype).removeprefix("torch.")]))


def main(batch=8):
    met = []
    for family, target in TARGETS.items():
        rates = {}
        for mode in ("plain", "float32", "auto"):
            environment = os.environ | {"OMP_NUM_THREADS": "1"} | (ALLOCATOR if mode != "plain" else {})
            printed = subprocess.check_output([sys.executable, __file__, str(batch), family, mode], env=environment)
            rates[mode], share, dtype = json.loads(printed)
            ratio = rates[mode] / rates["plain"]
            print(f"{family}, {mode} ({dtype}): {rates[mode]:.2f} images/s, {ratio:.2f}x, {share:.0%} of the peak")
        met.append(ratio >= target)
        print(f"{family}: target {target}x{'' if met[-1] else '  MISSED'}", flush=True)
    sys.exit(not all(met))


if __name__ == "__main__":
    if sys.argv[2:]:
        measure(*sys.argv[2:], int(sys.argv[1]))
    else:
        main(*map(int, sys.argv[1:]))
