"""`kneesearch doctor`: what this machine offers, and what would stop a sweep on it."""

import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np

from kneesearch.data import phantoms
from kneesearch.errors import InputError, SweepError, first_line
from kneesearch.machine import check_system, cores, machine_name, memory, slurm_job, slurm_nodes
from kneesearch.planning.nodes import own_nodes, with_threads
from kneesearch.planning.slots import MEMORY_OF_A_WORKER, fit_slots
from kneesearch.spec.schema import Resources
from kneesearch.storage.files import cache_folder, cache_root, can_write, existing_part, spare_cache_path
from kneesearch.storage.locks import can_lock
from kneesearch.training.gpus import find_gpus
from kneesearch.workers.local_ray import ray_session

LITTLE_DISK = 5 * 10**9
SECONDS_FOR_RAY = 120
IMAGES = 32


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "note", "problem"]
    """A problem would stop a sweep, or make its results wrong. A note would not."""
    text: str


Findings = Iterator[Finding]


def of_system() -> Findings:
    versions = ", ".join(f"{name} {version(name)}" for name in ("kneesearch", "torch", "ray", "mlflow"))
    yield Finding("ok", f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}, {versions}.")
    check_system()
    if job := slurm_job():
        yield Finding("ok", f"This is Slurm job {job}, on {machine_name()}. Nodes for a sweep: {slurm_nodes()}.")
    elif shutil.which("sbatch"):
        yield Finding(
            "note",
            "This machine has Slurm, so submit your sweeps with --slurm. To check a compute node, run this command "
            "with srun, as in: srun --gres=gpu:1 --mem=8G kneesearch doctor",
        )


def of_resources() -> Findings:
    yield Finding("ok", f"Cores for a sweep: {cores()}. Memory: {memory() / 2**30:.1f} GB.")
    if memory() < MEMORY_OF_A_WORKER:
        advice = "Ask Slurm for more, as with --mem=8G." if slurm_job() else "It is likely to run out."
        yield Finding("problem", f"A sweep needs at least {MEMORY_OF_A_WORKER / 2**30:.0f} GB of memory. {advice}")
    gpus = find_gpus()
    for gpu in gpus.usable:
        yield Finding("ok", f"GPU {gpu.index} is a {gpu.name} with {gpu.memory / 2**30:.0f} GB of memory.")
    for sentence in gpus.passed_over:
        yield Finding("note", sentence)
    if not (gpus.usable or gpus.passed_over):
        yield Finding("ok", "No GPU was found, so a sweep trains on the CPU.")
    resources = with_threads(Resources())
    slots = fit_slots(resources, nodes := own_nodes(resources))
    yield Finding("ok", f"Models that train at the same time, by default: {slots.count(nodes)}, with {slots}.")


def of_folder(purpose: str, folder: Path) -> Findings:
    if not can_write(folder):
        raise InputError(f"The folder for {purpose}, {folder}, cannot be written. Name another with --out.")
    free = shutil.disk_usage(existing_part(folder)).free
    text = f"The folder for {purpose}, {folder}, has {free / 1e9:,.1f} GB free."
    yield Finding("note", f"{text} A real study may need more.") if free < LITTLE_DISK else Finding("ok", text)
    if not can_lock(folder):
        yield Finding("note", "That folder has no file locks. After a sweep was killed, wait a minute to resume it.")


def of_cache() -> Findings:
    yield from of_folder("decoded images", cache_folder("images"))
    if cache_root() == spare_cache_path():
        yield Finding(
            "note", "That is a temporary folder, because your home is read-only. XDG_CACHE_HOME names another."
        )


def of_ray() -> Findings:
    with ray_session(Resources()):
        import ray

        ray.get(ray.remote(num_cpus=0)(lambda: sys.version).remote(), timeout=SECONDS_FOR_RAY)
        yield Finding("ok", "Ray starts and runs a task.")


def of_devices() -> Findings:
    import torch

    from kneesearch.training.device import take_device
    from kneesearch.training.self_test import LIMITS, MODELS, self_test, small_task

    devices = {"the CPU": take_device(1, gpu=False)}
    devices |= {f"GPU {gpu.index}": torch.device("cuda", gpu.index) for gpu in find_gpus().usable}
    labels, rng = np.arange(IMAGES) % len(phantoms.CLASSES), np.random.default_rng(0)
    with small_task(np.stack([phantoms.draw(grade, rng)[::2, ::2] for grade in labels.tolist()]), labels) as task:
        for (place, device), (family, model) in product(devices.items(), MODELS.items()):
            with torch.cuda.device(device.index if device.type == "cuda" else -1):
                tested = self_test(model, task, device)
            advice = " Until that is mended, set resources.gpus to 0." if device.type == "cuda" else ""
            if tested.error:
                yield Finding("problem", f"{family} fails on {place}: {first_line(tested.error)}{advice}")
            elif wrong := [
                f"{name} by {tested.differences[name]:.2g} (limit {LIMITS[name]:g})" for name in tested.too_large
            ]:
                yield Finding(
                    "problem",
                    f"On {place}, {family} differs from plain PyTorch on the CPU: {', '.join(wrong)}.{advice}",
                )
            else:
                yield Finding(
                    "ok",
                    f"{family} trains (in {tested.precision}), scores and explains on {place}. Its probabilities are "
                    f"within {tested.differences['probabilities']:.0e} of those of plain PyTorch on the CPU.",
                )


def examine(out: Path) -> Findings:
    """Each finding as soon as it is made. A check that fails does not keep the later ones from running."""
    checks: dict[str, Callable[[], Findings]] = {
        "the system": of_system,
        "the cores, memory and GPUs": of_resources,
        "the cache": of_cache,
        "the sweep folder": partial(of_folder, "sweeps", out.expanduser().resolve()),
        "Ray": of_ray,
        "training": of_devices,
    }
    for name, check in checks.items():
        try:
            yield from check()
        except (InputError, SweepError) as error:
            yield Finding("problem", str(error))
        except Exception as error:  # A broken installation can raise anything, and finding that is the purpose here.
            yield Finding("problem", f"The check of {name} failed with {type(error).__name__}: {first_line(error)}")
