import numpy as np
import pytest
import torch
from helpers import SMALL_SE, SMALL_SWIN, knee

from kneesearch.models import build
from kneesearch.spec.settings import Settings
from kneesearch.training.batches import to_input
from kneesearch.training.execute import complete, train
from kneesearch.training.explain import grad_cam, telling_cases
from kneesearch.training.jobs import Job
from kneesearch.training.task import Task

SIDE, CUE = 48, 8


@pytest.mark.parametrize(
    "model",
    [SMALL_SE, SMALL_SWIN | {"feln": False}, SMALL_SWIN],
    ids=["se_transformer", "swin", "through feln"],
)
def test_grad_cam_finds_a_planted_cue_and_depends_on_the_weights(tmp_path, model):
    images = np.stack([knee(number, 2).resize((SIDE, SIDE)) for number in range(200)])
    labels, rows = np.arange(200) % 2, np.arange(200)
    corners = np.random.default_rng(0).integers(2, SIDE - CUE - 2, (200, 2))
    for row in rows[labels == 1]:
        images[row][corners[row, 0] :, corners[row, 1] :][:CUE, :CUE] = 255
    np.save(tmp_path / "images.npy", images)
    task = Task(
        str(tmp_path / "images.npy"), labels, ("clean", "cue"), True, rows[:130], rows[130:160], rows[160:]
    )
    # Normalising would spread the cue's brightness over the whole image.
    settings = Settings(
        model=model, preprocess={"normalize": False}, train={"epochs": 8, "batch_size": 10, "lr": 3e-3}
    )
    job, cpu = Job(tmp_path, settings, 0, task), torch.device("cpu")
    trained = complete(job, settings, train(job, cpu, lambda epochs: None)[1], cpu)

    cued = task.test[1::2]
    x, asked = (
        to_input(torch.tensor(images[cued]), settings.preprocess),
        torch.ones(len(cued), dtype=torch.long),
    )

    def hits(maps):
        peaks = np.column_stack(np.unravel_index(maps.flatten(1).argmax(1).numpy(), (SIDE, SIDE)))
        return (np.abs(peaks - corners[cued] - CUE / 2).max(1) <= CUE).mean()

    assert (trained(x).argmax(1) == 1).all()
    maps = grad_cam(trained, x, asked)
    assert hits(maps) >= 0.9  # By chance, an eighth would.
    torch.manual_seed(1)
    trained.load_state_dict(build(num_classes=2, image_size=SIDE, **model).state_dict(), strict=False)
    assert (grad_cam(trained, x, asked) - maps).abs().mean() > 0.05


def test_the_cases_are_the_surest_right_and_the_worst_wrong():
    of_truth = np.array([0.9, 0.6, 0.8, 0.4, 0.1, 0.2])
    assert set(telling_cases(np.column_stack([of_truth, 1 - of_truth]), np.zeros(6, int))) == {0, 2, 4, 5}
