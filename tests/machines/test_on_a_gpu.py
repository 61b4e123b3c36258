"""The CUDA path on a real card. These tests are skipped without one, and change none of its settings."""

import copy
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import SMALL_SE, TINY, call_cli, changed, phantom_task, run_cli, write_spec
from torch import nn

from kneesearch.data import phantoms
from kneesearch.records.status import read_status
from kneesearch.spec.settings import Settings
from kneesearch.storage.files import read_json
from kneesearch.training import checkpoints, device, loop
from kneesearch.training.execute import run_job
from kneesearch.training.jobs import Job
from kneesearch.training.self_test import MODELS, self_test, small_task
from kneesearch.workers import gpu_guard

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU that torch can use")
GPU = torch.device("cuda", 0)


@pytest.fixture(autouse=True)
def as_in_a_worker():
    device.set_up_torch(1)


def test_the_doctor_passes_both_families_on_the_gpu(tmp_path):
    printed = " ".join(call_cli("doctor", "--out", tmp_path).stdout.split())
    assert printed.count("scores and explains on GPU 0") == 2, printed


def test_a_sticky_error_replaces_the_worker_and_blames_no_trial(tmp_path):
    """After an assertion in a kernel, CUDA refuses all further work in that process."""
    (notes := tmp_path / "notes").mkdir()
    spec = changed(TINY, model={"family": "on_a_gpu:Model", "notes": str(notes)}, ablation={"components": []})
    spec |= {"seeds": [1, 2], "resources": {"slots": 1, "gpus": 1}}
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    arguments = ["sweep", write_spec(tmp_path / "spec.yaml", spec), "--out", out := tmp_path / "out"]
    printed = run_cli(*arguments, env=os.environ | {"PYTHONPATH": path}).stderr
    assert (printed.count("A slot was lost"), len(list(notes.iterdir()))) == (1, 2), printed
    status = read_status(str(out))
    assert (status.failures, status.trials_done, status.runs_done) == ({}, status.trials, 2)
    assert {read_json(each)["device"] for each in out.glob("records/runs/*/record.json")} == {
        torch.cuda.get_device_name(GPU)
    }


def test_float16_skips_its_first_steps_without_harm_and_resumes_with_its_loss_scale(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "training_dtype", lambda model, train: torch.float16)
    settings = Settings(model=SMALL_SE, train={"epochs": 9, "batch_size": 8, "optimizer": "sgd", "lr": 1e-3})
    first, resumed = (loop.Training(settings, 1, phantom_task(settings), GPU) for _ in range(2))
    first.scaler = torch.GradScaler("cuda", init_scale=2**24)
    before = nn.utils.parameters_to_vector(each.contiguous() for each in first.model.parameters()).detach()
    garbage = [torch.full((128,), 1e30, device=GPU) for _ in range(4000)]
    del garbage  # The next small tensors get this memory, so one that is not initialised is not 0 by luck.
    first.run_epoch()
    first.run_epoch()
    after = nn.utils.parameters_to_vector(each.contiguous() for each in first.model.parameters()).detach()
    assert first.scaler.get_scale() < 2**24, "no step was skipped"
    assert 0 < (after - before).abs().max() < 1
    checkpoints.save_checkpoint(first, tmp_path)
    checkpoints.resume(resumed, tmp_path, 2)
    assert resumed.scaler.get_scale() == first.scaler.get_scale()
    resumed.run_epoch()
    assert np.isfinite(resumed.curve[2]["train_loss"])


@pytest.mark.parametrize("kind", ["convolution", "lstm"])
def test_scoring_is_in_full_float32_even_if_the_caller_allows_tf32(monkeypatch, kind):
    """TF32 keeps 10 bits of each factor, which gives an error of about 3e-4 here."""
    torch.manual_seed(0)
    layer = nn.Conv2d(128, 128, 3) if kind == "convolution" else nn.LSTM(256, 256, batch_first=True)
    x = torch.randn((16, 128, 32, 32) if kind == "convolution" else (32, 16, 256))
    exact = copy.deepcopy(layer).double()(x.double())[0]
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with device.scoring(GPU):
        found = layer.to(GPU)(x.to(GPU))[0].cpu()
    assert (found - exact).norm() / exact.norm() < 3e-5


@pytest.mark.parametrize(("share", "place"), [(device.SHARE_FOR_IMAGES, "cuda"), (1e-9, "cpu")], ids=["fit", "do not"])
@pytest.mark.parametrize("family", MODELS)
def test_images_that_do_not_fit_stay_on_the_host_and_give_the_same_results(monkeypatch, family, share, place):
    monkeypatch.setattr(device, "SHARE_FOR_IMAGES", share)
    labels, rng = np.arange(32) % len(phantoms.CLASSES), np.random.default_rng(0)
    with small_task(np.stack([phantoms.draw(grade, rng)[::2, ::2] for grade in labels]), labels) as task:
        assert device.resident(task.images, GPU).pixels.device.type == place
        found = self_test(MODELS[family], task, GPU)
    print(found)
    assert (found.error, found.too_large) == ("", []), found


def run_out_of_memory_once(tmp_path, on_wait):
    """The errors of a job that once asks for twice the card's memory, which CUDA refuses at once."""
    settings, asked = Settings(model=SMALL_SE, train={"epochs": 3, "batch_size": 32}), []

    def ask_too_much(epochs):
        if epochs > 1 and not asked:
            asked.append(True)
            torch.empty(2 * torch.cuda.mem_get_info(GPU)[1], dtype=torch.uint8, device=GPU)

    def start():
        return run_job(Job(tmp_path, settings, 1), phantom_task(settings), GPU, ask_too_much)

    return [outcome.error for outcome in gpu_guard.guard_gpu(start, GPU, 0.01, on_wait)]


def test_a_job_that_is_too_large_for_the_card_fails_alone(tmp_path):
    first_epoch, failure = run_out_of_memory_once(tmp_path, pytest.fail)
    assert (first_epoch, failure.partition(":")[0]) == ("", "OutOfMemoryError")


def test_a_job_without_its_share_of_the_card_waits_and_then_goes_on(tmp_path, monkeypatch):
    """Here the job is owed more than the card has, so no neighbour has to fill it."""
    monkeypatch.setattr(gpu_guard, "ENOUGH", 200)
    waits = []

    def memory_is_freed(obstacle):
        waits.append(obstacle)
        monkeypatch.setattr(gpu_guard, "ENOUGH", 0)

    assert run_out_of_memory_once(tmp_path, memory_is_freed) == ["", "", ""]
    assert ["other programs hold" in each for each in waits] == [True]
