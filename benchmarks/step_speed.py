"""The training step at 224 px on one core and on two, against the same model in plain PyTorch at its default settings.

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
from processes import at_least

from kneesearch import load_spec
from kneesearch.machine import ALLOCATOR
from kneesearch.spec.settings import Settings
from kneesearch.training.costs import flops
from kneesearch.training.cpu_kernels import cpu_has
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
    threads = 2 if mode == "two cores" else 1
    torch.set_num_threads(threads)
    height = SIDE // 2 if family == "kl-best" else SIDE
    images = np.random.default_rng(0).integers(256, size=(STEPS * batch, height, SIDE), dtype=np.uint8)
    rows, marks, dtype = np.arange(len(images)), [], torch.float32
    if family == "kl-best":
        settings = load_spec(family, "phantoms").settings().edit({"model.pretrained": False})
    else:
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
            training = Training(settings, 0, task, take_device(threads, gpu=False))
            training.run_epoch(lambda share: marks.append(time.perf_counter()))
        model, dtype = training.model, training.dtype
    rate = batch / np.diff(marks).min()
    share = rate * 3 * flops(model.eval(), torch.zeros(1, 1, height, SIDE)) / peak_flops(dtype)
    print(json.dumps([rate, share, str(dtype).removeprefix("torch.")]))


def rate_of(family, mode, batch):
    environment = os.environ | {"OMP_NUM_THREADS": "2" if mode == "two cores" else "1"}
    command = [sys.executable, __file__, str(batch), family, mode]
    printed = subprocess.check_output(command, env=environment | (ALLOCATOR if mode != "plain" else {}))
    rate, share, dtype = json.loads(printed)
    print(f"  {family}, {mode} ({dtype}): {rate:.2f} images/s, {share:.0%} of the peak", flush=True)
    return rate


def main(batch=8):
    met = []
    for family, size in (*((family, batch) for family in TARGETS), ("kl-best", 32)):
        own = rate_of(family, "float32", size)
        if family in TARGETS:
            plain = rate_of(family, "plain", size)
            met.append(at_least(f"{family} against the plain step", own / plain, TARGETS[family]))
            if cpu_has("avx512_bf16"):
                rate_of(family, "auto", size)
        met.append(at_least(f"{family} on two cores", rate_of(family, "two cores", size) / own, 1.7))
    sys.exit(not all(met))


if __name__ == "__main__":
    if sys.argv[2:]:
        measure(*sys.argv[2:], int(sys.argv[1]))
    else:
        main(*map(int, sys.argv[1:]))
