"""The GPUs that torch can really run on.

Ray counts every GPU that a driver lists, also Apple's, and also one that the installed torch cannot use. So each is
tried first. That happens in a process of its own, which keeps torch and a CUDA context out of the sweep's driver.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import warnings
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from kneesearch.errors import first_line
from kneesearch.machine import slurm_job

VISIBLE = "CUDA_VISIBLE_DEVICES"
DRIVERS = (Path("/dev/nvidiactl"), Path("/dev/dxg"), Path("/dev/kfd"))
"""NVIDIA's, WSL's and AMD's. Without any of them, and without `nvidia-smi`, there is no GPU to try."""
SECONDS_TO_TRY = 180


@dataclass(frozen=True)
class Gpu:
    index: int
    """As torch counts them."""
    name: str
    memory: int


@dataclass(frozen=True)
class Gpus:
    usable: list[Gpu] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    """A sentence for each GPU that is not used, with the reason."""

    def only_usable(self) -> dict[str, str]:
        """The environment in which the processes that are started see no other GPU."""
        if not self.passed_over:
            return {}
        given = os.environ[VISIBLE].split(",") if os.environ.get(VISIBLE) else None
        return {VISIBLE: ",".join(given[gpu.index] if given else str(gpu.index) for gpu in self.usable)}


def is_mac_with_gpu() -> bool:
    return (platform.system(), platform.machine()) == ("Darwin", "arm64")


def try_gpu(index: int) -> None:
    """Raises a RuntimeError unless torch's own kernels, cuBLAS and cuDNN all run on it."""
    import torch

    ones = torch.ones(1, 1, 8, 8, device=torch.device("cuda", index))
    (torch.nn.functional.conv2d(ones, ones[..., :3, :3]) @ ones[..., :6, :6]).sum().item()


def try_gpus() -> Gpus:
    """In this process."""
    import torch

    build = f"PyTorch {torch.__version__}"
    if not torch.backends.cuda.is_built():
        return Gpus([], [f"No GPU is used, because {build} is built for CPUs only. Install a build for your GPU."])
    gpus = Gpus()
    with warnings.catch_warnings(action="ignore"):  # They say at length what the errors say.
        try:
            torch.cuda.init()
        except RuntimeError as error:
            advice = "Update the GPU's driver, or install a build of PyTorch that suits it."
            return Gpus([], [f"No GPU is used, because {build} cannot start CUDA ({first_line(error)}). {advice}"])
        for index in range(torch.cuda.device_count()):
            card = torch.cuda.get_device_properties(index)
            try:
                try_gpu(index)
                gpus.usable.append(Gpu(index, card.name, card.total_memory))
            except RuntimeError as error:
                why = f"GPU {index} ({card.name}) is not used, because a small test failed on it ({first_line(error)})."
                own, built_for = f"sm_{card.major}{card.minor}", torch.cuda.get_arch_list()
                if not any(each.startswith(own[:-1]) and len(each) == len(own) for each in built_for):
                    why += f" Its architecture is {own}, and {build} is built for {', '.join(built_for)}."
                gpus.passed_over.append(why)
    return gpus


@cache
def find_gpus() -> Gpus:
    if is_mac_with_gpu():
        return Gpus([], ["This Mac's GPU is not used, because kneesearch has no support for it. Its cores are used."])
    if os.environ.get(VISIBLE) == "" or not (any(path.exists() for path in DRIVERS) or shutil.which("nvidia-smi")):
        return Gpus()
    if slurm_job() and not {VISIBLE, "ROCR_VISIBLE_DEVICES"} & set(os.environ):
        return Gpus([], ["This node's GPUs are not used, because the Slurm job has none. Ask with --gres=gpu:1."])
    try:
        command = [sys.executable, "-m", __name__]
        printed = subprocess.run(command, capture_output=True, check=True, timeout=SECONDS_TO_TRY).stdout
    except subprocess.SubprocessError:
        return Gpus([], ["No GPU is used, because PyTorch crashed or hung when it tried one. Check `nvidia-smi`."])
    answer = json.loads(printed.splitlines()[-1])
    return Gpus([Gpu(**each) for each in answer["usable"]], answer["passed_over"])


if __name__ == "__main__":
    print(json.dumps(asdict(try_gpus())))
