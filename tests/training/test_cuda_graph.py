"""Replayed steps on a real card. These tests are skipped without one."""

import pytest
import torch
from helpers import SMALL_SE, SMALL_SWIN, phantom_task

from kneesearch.spec.settings import Settings
from kneesearch.training import checkpoints
from kneesearch.training.loop import Training

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU that torch can use")
GPU = torch.device("cuda", 0)
TRAIN = {"epochs": 3, "batch_size": 16, "weight_averaging": True, "clip_norm": 2, "loss": "ordinal"}


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("model", [{"family": "cnn"}, SMALL_SE, SMALL_SWIN], ids=lambda model: model["family"])
def test_replayed_and_resumed_steps_train_as_plain_ones_do(tmp_path, monkeypatch, model, optimizer):
    """The schedule, the average, dropout and a short last batch all differ from step to step."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    settings = Settings(model=model, train=TRAIN | {"optimizer": optimizer, "precision": "float32"})
    plain, replayed, resumed = (Training(settings, 1, phantom_task(settings), GPU) for _ in range(3))
    plain.graphed = None
    for epoch in range(3):
        plain.run_epoch()
        replayed.run_epoch()
        if epoch == 0:
            checkpoints.save_checkpoint(replayed, tmp_path)
            checkpoints.resume(resumed, tmp_path, 3)
        else:
            resumed.run_epoch()
    assert replayed.graphed.steps > 15
    for name in ("train_loss", "val_loss"):
        expected = pytest.approx([epoch[name] for epoch in plain.curve], rel=2e-3)
        assert [epoch[name] for epoch in replayed.curve] == expected
        assert [epoch[name] for epoch in resumed.curve] == expected
