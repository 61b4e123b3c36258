"""What kneesearch does with GPUs. No test here needs one; those in test_on_a_gpu.py do."""

import copy
import platform
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import CPU, QUIET, SMALL_SE, call_cli, phantom_task

from kneesearch import InputError
from kneesearch.planning import nodes
from kneesearch.planning.slots import fit_slots
from kneesearch.progress import Progress
from kneesearch.spec.schema import Resources
from kneesearch.spec.settings import Settings, Train
from kneesearch.sweeps import doctor
from kneesearch.training import checkpoints, cpu_kernels, device, gpus, loop
from kneesearch.training.jobs import Outcome
from kneesearch.training.objective import make_optimizer
from kneesearch.workers import gpu_guard
from kneesearch.workers.requests import NoUsableGpuError, WorkerLostError

GPU = torch.device("cuda", 0)
GB = 10**9


@pytest.fixture(autouse=True)
def forget_gpus():
    gpus.find_gpus.cache_clear()
    yield
    gpus.find_gpus.cache_clear()


@pytest.fixture
def with_driver(tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "DRIVERS", [tmp_path])
    monkeypatch.delenv(gpus.VISIBLE, raising=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")
def test_a_gpu_that_torch_cannot_start_is_passed_over_with_the_reason(with_driver, capsys):
    """The real trial, in its own process."""
    nodes.check_machine(resources := Resources(), Progress())
    assert f"No GPU is used, because PyTorch {torch.__version__}" in capsys.readouterr().err
    assert fit_slots(resources, nodes.own_nodes(resources)).gpus == 0
    assert device.find_device(gpu=True) == CPU
    with pytest.raises(InputError, match=r"resources\.gpus"):
        nodes.check_machine(Resources(gpus=1), QUIET)


def test_a_card_below_the_builds_architectures_is_hidden_from_ray(monkeypatch):
    def try_gpu(index):
        if index == 0:
            raise torch.AcceleratorError("CUDA error: no kernel image is available\nmore")

    cards = [
        SimpleNamespace(name=name, major=major, minor=0, total_memory=GB) for name, major in [("old", 6), ("new", 9)]
    ]
    answers = {"init": lambda: None, "device_count": lambda: 2, "get_arch_list": lambda: ["sm_90"]}
    for name, answer in (answers | {"get_device_properties": cards.__getitem__}).items():
        monkeypatch.setattr(torch.cuda, name, answer)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(gpus, "try_gpu", try_gpu)
    monkeypatch.setenv(gpus.VISIBLE, "3,5")
    found = gpus.try_gpus()
    assert found.only_usable() == {gpus.VISIBLE: "5"}
    (sentence,) = found.passed_over
    assert all(part in sentence for part in ("GPU 0 (old)", "no kernel image", "sm_60", "sm_90"))


def test_a_slurm_job_without_gpus_leaves_those_of_its_node_alone(with_driver, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURMD_NODENAME", "one")
    assert "--gres" in gpus.find_gpus().passed_over[0]
    assert gpus.find_gpus().only_usable() == {gpus.VISIBLE: ""}


@pytest.mark.parametrize(("cores", "memory"), [(8, 8), (10, 16), (12, 36)])
def test_a_mac_trains_on_all_its_cores(monkeypatch, capsys, cores, memory):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.setattr(nodes, "cores", lambda: cores)
    monkeypatch.setattr(nodes, "memory", lambda: memory * 2**30)
    nodes.check_machine(Resources(), Progress())
    slots = fit_slots(resources := nodes.with_threads(Resources()), mac := nodes.own_nodes(resources))
    assert (slots.gpus, slots.count(mac) * slots.cpus) == (0, cores)
    assert "Mac's GPU is not used" in capsys.readouterr().err


def test_images_that_do_not_fit_on_the_device_stay_on_the_host(tmp_path, monkeypatch):
    np.save(path := tmp_path / "images.npy", np.zeros((100, 10, 10), np.uint8))
    moved = []
    monkeypatch.setattr(
        torch.Tensor, "to", lambda tensor, place, **options: moved.append((len(tensor), place)) or tensor
    )
    for free, expected in [(50_000, [(2, GPU)]), (GB, [(100, GPU), (2, GPU)])]:
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda place, free=free: (free, GB))
        moved.clear()
        assert device.resident.__wrapped__(str(path), GPU)[torch.tensor([3, 4])].shape == (2, 10, 10)
        assert moved == expected


def test_scoring_on_a_gpu_switches_tf32_off_and_then_restores_it(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with device.scoring(GPU):
        assert (torch.backends.cudnn.enabled, torch.backends.cudnn.allow_tf32) == (True, False)
    assert torch.backends.cudnn.allow_tf32


def test_sgd_after_a_skipped_first_step_is_as_if_that_step_had_not_been(monkeypatch):
    """Uninitialised memory is often zero by luck, so here it is filled."""
    monkeypatch.setattr(torch, "empty_like", lambda tensor: torch.full_like(tensor, 1e30))
    skipping = torch.nn.Linear(4, 4)
    plain, train = copy.deepcopy(skipping), Train(optimizer="sgd", lr=0.1, weight_decay=0)
    optimizer, scaler = make_optimizer(skipping, train), torch.GradScaler("cpu")
    for value in (torch.inf, 1.0):
        scaler.scale(skipping(torch.full((1, 4), value)).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
    plain(torch.ones(1, 4)).sum().backward()
    torch.optim.SGD(plain.parameters(), 0.1, train.momentum).step()
    torch.testing.assert_close(skipping.weight, plain.weight)


def test_a_training_in_float16_resumes_with_its_loss_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "training_dtype", lambda model, train: torch.float16)
    settings = Settings(model=SMALL_SE | {"bilstm": False, "bigru": False}, train={"epochs": 2, "batch_size": 32})
    first, resumed = (loop.Training(settings, 1, phantom_task(settings), CPU) for _ in range(2))
    first.scaler = torch.GradScaler("cpu", init_scale=2**30)
    first.run_epoch()
    checkpoints.save_checkpoint(first, tmp_path)
    checkpoints.resume(resumed, tmp_path, 1)
    assert 2**16 < resumed.scaler.get_scale() == first.scaler.get_scale() < 2**30


class Card:
    """A GPU of 16 GB, and a job that fails on it once, in its second epoch."""

    def __init__(self, monkeypatch, fault, others=0):
        self.fault, self.others, self.ran_out, self.starts, self.waits = fault, others, 0, 0, []
        monkeypatch.setattr(torch.cuda, "memory_stats", lambda place: {"num_ooms": self.ran_out})
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda place: ((16 - self.others) * GB, 16 * GB))
        monkeypatch.setattr(torch.cuda, "memory_reserved", lambda place: 0)
        monkeypatch.setattr(gpu_guard, "try_gpu", self.try_gpu)
        monkeypatch.setattr(gpu_guard, "SECONDS_BETWEEN_LOOKS", 0)

    def try_gpu(self, index):
        if self.fault == "sticky":
            raise torch.AcceleratorError("CUDA error: an illegal memory access was encountered")

    def job(self):
        self.starts += 1
        if self.starts == 1:
            yield Outcome(done=False)
            self.ran_out += self.fault == "memory"
        yield Outcome(error="it failed" if self.starts == 1 else "")

    def neighbour_leaves(self, obstacle):
        self.waits.append(obstacle)
        self.others = 0

    def errors(self, share=1, on_wait=None):
        return [each.error for each in gpu_guard.guard_gpu(self.job, GPU, share, on_wait or self.neighbour_leaves)]


def test_a_sticky_error_ends_the_worker_instead_of_failing_the_job(monkeypatch):
    with pytest.raises(WorkerLostError, match="illegal memory access"):
        Card(monkeypatch, "sticky").errors()


def test_a_job_waits_for_a_neighbours_memory_and_then_goes_on(monkeypatch):
    card = Card(monkeypatch, "memory", others=12)
    assert card.errors() == ["", ""]
    assert card.waits == ["other programs hold 12.0 GB of its GPU's 16.0 GB of memory"]


def test_a_neighbour_that_stays_ends_the_sweep_and_not_the_trial(monkeypatch):
    monkeypatch.setattr(gpu_guard, "SECONDS_TO_WAIT", 0.01)
    with pytest.raises(NoUsableGpuError, match="other programs hold"):
        Card(monkeypatch, "memory", others=12).errors(on_wait=lambda obstacle: None)


@pytest.mark.parametrize(("fault", "others", "share"), [("memory", 1, 1), ("memory", 12, 0.25), ("its own", 12, 1)])
def test_a_job_that_had_its_share_of_a_working_gpu_fails_alone(monkeypatch, fault, others, share):
    assert Card(monkeypatch, fault, others).errors(share) == ["", "it failed"]


def test_the_doctor_passes_this_machine(tmp_path):
    printed = call_cli("doctor", "--out", tmp_path / "sweeps").stdout
    assert all(each in printed for each in ("Ray starts", "SE-Transformer trains", "Swin-O-NETS trains"))
    assert (printed.endswith("This machine can run a sweep.\n"), list(tmp_path.iterdir())) == (True, [])


def test_the_doctor_finds_wrong_numbers_and_a_folder_that_cannot_be_written(tmp_path, monkeypatch):
    class WrongKernel(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            return 1.1 * result if function is torch.nn.functional.linear else result

    monkeypatch.setattr(cpu_kernels, "FasterProducts", WrongKernel)
    monkeypatch.setattr(doctor, "of_ray", list)
    (tmp_path / "file").touch()
    printed = call_cli("doctor", "--out", tmp_path / "file/sweeps", status=1).stdout
    assert "cannot be written" in printed
    assert "SE-Transformer differs from plain PyTorch on the CPU: probabilities" in printed
