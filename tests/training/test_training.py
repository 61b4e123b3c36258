from dataclasses import replace

import numpy as np
import phantom_films
import pytest
import torch
from helpers import QUIET, SMALL_SE, SMALL_SWIN, knee, phantom_task, write_images
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageOps
from torch.utils._python_dispatch import TorchDispatchMode

from kneesearch.data.dataset import load_dataset
from kneesearch.models import build
from kneesearch.spec.data import Data
from kneesearch.spec.families import FAMILIES
from kneesearch.spec.settings import PIPELINE_COMPONENTS, Augment, Settings, Train
from kneesearch.storage.files import read_json
from kneesearch.training import checkpoints
from kneesearch.training.batches import batch_slices, draw_warps, epoch_order, warp
from kneesearch.training.costs import held_for_backward, measure_costs
from kneesearch.training.execute import execute
from kneesearch.training.jobs import PREDICTIONS, RECORD, Job
from kneesearch.training.loop import Training
from kneesearch.training.objective import losses
from kneesearch.training.predict import probabilities
from kneesearch.training.task import Task

CPU = torch.device("cpu")
OF_FILMS = ("crop_knee", "standard_proportions", "mirror_left", "hide_knee")


def small(model=SMALL_SE, **train):
    return Settings(model=model, train={"epochs": 1, "batch_size": 16, "lr": 3e-3} | train)


def job_for(settings, folder):
    return Job(folder, settings, 1, runs={folder / "run": settings})


def predictions(job, task=None):
    assert execute(job, task or phantom_task(job.settings), CPU).error == ""
    return np.load(job.folder / "run" / PREDICTIONS)["test"]


@pytest.mark.parametrize(
    ("model", "component"),
    [(model, name) for model in (SMALL_SE, SMALL_SWIN) for name in FAMILIES[model["family"]].components],
    ids=str,
)
def test_each_model_component_changes_the_predictions(tmp_path, model, component):
    on, off = (predictions(job_for(small(model | {component: v}), tmp_path / str(v))) for v in (True, False))
    assert np.abs(on - off).max() > 1e-4


@pytest.mark.parametrize("component", PIPELINE_COMPONENTS)
def test_each_pipeline_component_changes_the_predictions(request, tmp_path, component):
    key, *values = PIPELINE_COMPONENTS[component]
    dataset = request.getfixturevalue("films" if component in OF_FILMS else "awkward_dataset")
    results = []
    for value in values:
        settings = small().edit({key: value})
        task = dataset.task(settings.preprocess, 0, QUIET)
        results.append(predictions(job_for(settings, tmp_path / str(value)), task))
    assert np.abs(results[0] - results[1]).max() > 1e-6


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    images = {f"{i % 3}/{i}.png": phantom_films.film((i, i % 3), (100 + i, i % 3)) for i in range(24)}
    images |= {name: image.resize((380, 180)) for name, image in list(images.items())[::4]}
    return phantom_films.dataset(write_images(tmp_path_factory.mktemp("films"), images))


@pytest.fixture(scope="module")
def awkward_dataset(tmp_path_factory):
    """Gives every preprocessing step something to do: wide images, a negative and uneven classes."""
    images = {f"{i % 4 % 3}/{i}.png": knee(i, i % 4 % 3).resize((140, 120)) for i in range(45)}
    images["0/0.png"] = ImageOps.invert(images["0/0.png"])
    for image in images.values():
        image.putpixel((5, 60), 255)
    root = write_images(tmp_path_factory.mktemp("awkward"), images)
    return load_dataset(Data(path=str(root), image_size=32), QUIET)


@pytest.mark.parametrize(
    "settings", [small(epochs=3, weight_averaging=True), small(SMALL_SWIN, epochs=3, optimizer="sgd")]
)
def test_pausing_after_each_epoch_changes_nothing(tmp_path, settings):
    paused = job_for(settings, tmp_path / "paused")
    for epoch in (1, 2):
        outcome = execute(replace(paused, until=epoch, runs={}), phantom_task(settings), CPU)
        assert (len(outcome.curve), outcome.finished) == (epoch, False)
    straight = job_for(settings, tmp_path / "straight")
    np.testing.assert_array_equal(predictions(paused), predictions(straight))
    curves = [read_json(job.folder / "run" / RECORD)["curve"] for job in (paused, straight)]
    assert [epoch["val_loss"] for epoch in curves[0]] == [epoch["val_loss"] for epoch in curves[1]]


@pytest.mark.parametrize("reached", [3, None], ids=["checkpoint", "finished"])
def test_a_rung_that_is_done_again_is_not_scored_with_later_weights(tmp_path, reached):
    settings = small(SMALL_SWIN, epochs=4)
    job, task = Job(tmp_path, settings, 1, until=1), phantom_task(settings)
    first, later, again = (execute(replace(job, until=until), task, CPU) for until in (1, reached, 1))
    assert (again.merit, len(again.curve)) == (first.merit, 1)
    assert later.merit != first.merit


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 2)), min_size=10, max_size=80), st.integers(0, 9))
def test_smaller_shares_of_the_patients_lie_within_larger_ones_and_keep_every_class(images, seed):
    patients, labels = np.array(images).T
    rows = np.arange(len(labels))
    task = Task("", labels, ("a", "b", "c"), True, rows, rows[:0], rows[:0], patients)
    quarter, half = (task.with_patient_share(share, seed).train for share in (0.25, 0.5))
    assert set(quarter) <= set(half)
    assert set(labels[quarter]) == set(labels)
    assert set(patients[half]).isdisjoint(np.delete(patients, half))
    assert 0 <= len(set(patients[half])) - len(set(patients)) / 2 <= 4


def test_a_torn_checkpoint_is_trained_again(tmp_path):
    (tmp_path / checkpoints.CHECKPOINT).write_bytes(b"torn")
    np.testing.assert_array_equal(
        predictions(job_for(small(), tmp_path)), predictions(job_for(small(), tmp_path / "new"))
    )


def test_variants_see_the_same_augmented_batches():
    seen = []
    for model in (SMALL_SE, SMALL_SE | {"se": False, "bigru": False}):
        training = Training(small(model), 5, phantom_task(small()), CPU)
        seen.append([])
        training.model.register_forward_pre_hook(lambda _, inputs: seen[-1].append(inputs[0]))
        training.run_epoch()
        training.run_epoch()
    assert torch.equal(torch.cat(seen[0]), torch.cat(seen[1]))


def test_the_best_validation_epoch_is_the_one_scored_and_patience_stops(tmp_path):
    job = job_for(small(epochs=40, patience=2, lr=0.05, schedule="constant", select="accuracy"), tmp_path)
    predictions(job)
    record = read_json(tmp_path / "run" / RECORD)
    assert record["best_epoch"] == len(record["curve"]) - 2
    assert record["metrics"]["val_loss"] == pytest.approx(record["curve"][-3]["val_loss"])
    assert record["metrics"]["val_accuracy"] == max(epoch["val_accuracy"] for epoch in record["curve"])


def test_feln_reuses_the_trained_backbone_and_is_saved(tmp_path):
    settings = small(SMALL_SWIN)
    job = job_for(settings.backbone(), tmp_path)
    predictions(job)
    steps, task = [], phantom_task(settings)
    assert not execute(replace(job, runs={tmp_path / "feln": settings}), task, CPU, steps.append).error
    assert steps == []
    model = build(image_size=32, **settings.model)
    model.load_state_dict(checkpoints.load(tmp_path / "weights.safetensors")[0])
    model.feln.restore(checkpoints.load(tmp_path / "feln" / "feln.safetensors")[0])
    again = probabilities(model, task, task.test, settings)
    np.testing.assert_allclose(again, np.load(tmp_path / "feln" / PREDICTIONS)["test"], atol=1e-4)


def test_prior_correction_favours_rare_classes_and_needs_no_new_training(tmp_path, awkward_dataset):
    corrected = small(prior_correction=1)
    job = job_for(corrected.backbone(), tmp_path)
    plain = predictions(job, task := awkward_dataset.task(corrected.preprocess, 0, QUIET))
    assert not execute(replace(job, runs={tmp_path / "corrected": corrected}), task, CPU, pytest.fail).error
    expected = plain / np.bincount(task.labels[task.train])
    actual = np.load(tmp_path / "corrected" / PREDICTIONS)["test"]
    np.testing.assert_allclose(actual, expected / expected.sum(1, keepdims=True), atol=1e-6)


def test_divergence_is_an_outcome_not_a_crash(tmp_path):
    outcome = execute(job_for(small(lr=1e30, optimizer="sgd"), tmp_path), phantom_task(small()), CPU)
    assert outcome.diverged
    assert "not finite" in outcome.error


def test_the_ordinal_loss_punishes_far_misses_more():
    logits, label = torch.tensor([[0.0, 3, 0, 0], [0, 0, 0, 3]]), torch.tensor([0, 0])
    plain, ordinal = (losses(logits, label, Train(loss=loss)) for loss in ("cross_entropy", "ordinal"))
    assert plain[0] == pytest.approx(plain[1])
    assert ordinal[1] > ordinal[0] + 1


def test_balanced_sampling_evens_out_the_classes():
    labels = (torch.arange(2000) < 100).long()
    assert labels[epoch_order(labels, True, torch.Generator().manual_seed(0))].float().mean() == pytest.approx(
        0.5, abs=0.05
    )


def test_no_batch_has_one_image():
    assert [len(range(33)[batch]) for batch in batch_slices(33, 16)] == [16, 16]
    assert [len(range(34)[batch]) for batch in batch_slices(34, 16)] == [16, 16, 2]


def test_rotating_a_wide_image_keeps_circles_round():
    y, x = torch.meshgrid(torch.arange(32) - 15.5, torch.arange(64) - 31.5, indexing="ij")
    blob = torch.exp(-(x**2 + y**2) / 50).expand(4, 1, -1, -1)
    warps = draw_warps(4, Augment(max_degrees=90, scale=False, translation=False), 2, torch.Generator().manual_seed(0))
    torch.testing.assert_close(warp(blob, warps), blob, atol=0.02, rtol=0)


def test_costs_count_the_recurrent_layers():
    with_lstm, without = (
        measure_costs(build(image_size=32, **SMALL_SE | {"bilstm": on}), torch.zeros(4, 1, 32, 32))
        for on in (True, False)
    )
    tokens, directions, gates, units, width = 16, 2, 4, 8, 16
    assert with_lstm["flops"] - without["flops"] == 2 * tokens * directions * gates * units * (width + units)
    assert with_lstm["peak_mb"] > without["peak_mb"] > 0


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.names.append(function.overloadpacket.__name__)
        return function(*arguments, **options or {})


@pytest.mark.parametrize("model", [SMALL_SE, SMALL_SWIN], ids=lambda model: model["family"])
def test_no_step_calls_what_would_make_a_gpu_wait(model):
    """Reading a value, an output whose size depends on values, or a tensor made from Python's data."""
    settings = small(model, clip_norm=1, loss="ordinal", weight_averaging=True, balance="weights")
    training, marks = Training(settings, 1, phantom_task(settings), CPU), []
    with Calls() as calls:
        training.run_epoch(lambda share: marks.append(len(calls.names)))
    waits = {"_local_scalar_dense", "nonzero", "masked_select", "bincount", "lift_fresh", "equal", "is_nonzero"}
    assert waits & set(calls.names[marks[0] : marks[-1]]) == set()
    assert waits & set(calls.names)


@pytest.mark.parametrize("options", [SMALL_SE, SMALL_SWIN], ids=lambda model: model["family"])
def test_peak_memory_is_that_of_a_whole_batch(options):
    model, batch = build(image_size=32, **options), torch.randn(16, 1, 32, 32)
    costs = measure_costs(model, batch)
    assert costs["peak_mb"] == pytest.approx((held_for_backward(model, batch) + 12 * costs["parameters"]) / 1e6, 0.01)
