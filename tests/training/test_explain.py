import numpy as np
import pytest
import torch
from helpers import SMALL_SE, SMALL_SWIN, knee

from kneesearch.models import build
from kneesearch.spec.settings import Settings
from kneesearch.training import checkpoints
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.execute import execute
from kneesearch.training.explain import grad_cam, telling_cases
from kneesearch.training.jobs import WEIGHTS, Job
from kneesearch.training.scoring import complete
from kneesearch.training.task import Task

SIDE, CUE, IMAGES = 48, 12, 460
STRIPES = np.resize([0, 0, 255, 255], (CUE, CUE))


@pytest.mark.parametrize(
    ("model", "heads"),
    [
        (SMALL_SE | {"bilstm": False, "bigru": False}, [{}]),
        (SMALL_SWIN | {"window": 3, "drop_path": 0}, [{"model.feln": False}, {"model.feln": True}]),
    ],
    ids=["se_transformer", "swin_o_nets"],
)
def test_grad_cam_finds_a_planted_cue_and_depends_on_the_weights(tmp_path, model, heads):
    """Through the recurrent layers it lands for some seeds only, as docs/models.md says."""
    images = np.stack([knee(number % 100, 2).resize((SIDE, SIDE)) for number in range(IMAGES)])
    rng, rows = np.random.default_rng(0), np.arange(IMAGES)
    labels, corners = rng.integers(2, size=IMAGES), rng.integers(2, SIDE - CUE - 2, (IMAGES, 2))
    for image, label, (top, left) in zip(images, labels, corners, strict=True):
        # Half of the other images get a decoy, so that the cue does not show in an image's overall contrast.
        if label or top % 2:
            image[top : top + CUE, left : left + CUE] = STRIPES if label else np.sort(STRIPES)
    np.save(tmp_path / "images.npy", images)
    task = Task(str(tmp_path / "images.npy"), labels, ("plain", "striped"), True, *np.split(rows, [360, 420]))
    still = {"rotation": False, "scale": False, "translation": False}
    settings = Settings(model=model, augment=still, train={"epochs": 8, "batch_size": 12, "lr": 3e-3})
    job, cpu = Job(tmp_path, settings, 0), torch.device("cpu")
    execute(job, task, cpu)
    weights = checkpoints.load(tmp_path / WEIGHTS)[0]

    cued = task.test[labels[task.test] == 1]
    x, truth = to_scoring_input(torch.tensor(images[cued]), settings), torch.tensor(labels[cued])
    cue = torch.zeros(len(cued), SIDE, SIDE)
    for mask, (top, left) in zip(cue, corners[cued], strict=True):
        mask[top : top + CUE, left : left + CUE] = 1

    def lands(maps):
        """The share of maps that are half again as hot on the cue as on the whole image."""
        return ((maps * cue).sum((1, 2)) / CUE**2 > 1.5 * maps.mean((1, 2))).float().mean()

    for head in heads:
        trained = complete(job, task, settings.edit(head), weights, cpu)
        maps = grad_cam(trained, x, truth)
        assert lands(maps) >= 0.8
        assert lands(maps.roll(SIDE // 2, 1)) < 0.4
        torch.manual_seed(1)
        trained.load_state_dict(build(num_classes=2, image_size=SIDE, **model).state_dict(), strict=False)
        assert (grad_cam(trained, x, truth) - maps).abs().mean() > 0.05


def test_the_cases_are_the_surest_right_and_the_worst_wrong():
    of_truth = np.array([0.9, 0.6, 0.8, 0.4, 0.1, 0.2])
    assert set(telling_cases(np.column_stack([of_truth, 1 - of_truth]), np.zeros(6, int))) == {0, 2, 4, 5}
