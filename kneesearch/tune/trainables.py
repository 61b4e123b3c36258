"""A spec as a Tune trainable."""

from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray import tune

from kneesearch.data.dataset import Dataset
from kneesearch.progress import Progress
from kneesearch.search.plan import trial_seed
from kneesearch.search.sweeping import prepare
from kneesearch.spec.designs import design_of
from kneesearch.spec.loading import SpecSource
from kneesearch.spec.schema import Spec
from kneesearch.storage.files import atomic, cache_folder
from kneesearch.training.curves import best_epoch, merit
from kneesearch.training.jobs import Job
from kneesearch.tune.configs import resolve, tunable

SCORE = "score"
FINISHED = "finished"


class Epochs(tune.Trainable):
    """Its methods import torch, so that the process which runs the Tuner need not."""

    def setup(self, config: dict[str, Any], spec: Spec, dataset: Dataset, images: dict[str, np.ndarray]) -> None:
        from kneesearch.training.device import take_device
        from kneesearch.training.loop import Training

        for name, content in images.items():  # Another node's cache lacks them.
            if not (path := cache_folder("images") / name).exists():
                with atomic(path) as scratch:
                    content.tofile(scratch)
        self.inputs = spec, dataset, images
        resolved = resolve(spec, design_of(spec), config)
        task = dataset.task(resolved.settings.preprocess, resolved.fold, Progress(quiet=True)).for_tuning()
        self.job = Job(Path(self.logdir), resolved.settings, trial_seed(spec.tune.seed if spec.tune else 0, 0, 0), task)
        given = self.trial_resources.required_resources
        device = take_device(max(1, int(given.get("CPU", 1))), given.get("GPU", 0) > 0)
        self.training = Training(resolved.settings.backbone(), self.job.seed, task, device)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        Epochs.setup(self, new_config, *self.inputs)
        return True

    def step(self) -> dict[str, Any]:
        from kneesearch.training.execute import validation_of

        training, train = self.training, self.job.settings.train
        if not training.finished:
            training.run_epoch()
        curve, done = training.curve, training.finished
        best = (
            validation_of(self.job, curve, training.best, training.device) if done else curve[best_epoch(curve, train)]
        )
        return curve[-1] | {"epoch": len(curve), SCORE: merit(best, train), FINISHED: done, "done": done}

    def save_checkpoint(self, folder: str) -> None:
        """For schedulers that pause trials. One that has ended keeps no weights."""
        from kneesearch.training import checkpoints

        if not self.training.finished:
            checkpoints.save_checkpoint(self.training, Path(folder))

    def load_checkpoint(self, folder: str) -> None:
        from kneesearch.training import checkpoints

        checkpoints.resume(self.training, Path(folder))


def trainable(spec: SpecSource) -> type[tune.Trainable]:
    """A trainable that trains one epoch a step, and never sees test data. The data is audited and decoded now.

    Its config holds `variant`, `fold`, `seed`, components and any dotted settings; all are optional. It reports
    each epoch's `train_*` and `val_*` metrics, `epoch`, and `score`: the selecting metric at the best epoch so
    far, signed so that more is better. It asks for the spec's `resources.cpus` and `resources.gpus`.
    """
    loaded, design = tunable(spec)
    with Progress() as progress:
        dataset = prepare(loaded, Path(), progress).dataset
        files = {dataset.decoded(variant.settings.preprocess, progress) for variant in design.variants.values()}
    made = tune.with_parameters(
        Epochs, spec=loaded, dataset=dataset, images={f.name: np.fromfile(f, np.uint8) for f in files}
    )

    def resources(config: dict[str, Any]) -> dict[str, float]:
        gpus = loaded.resources.gpus
        return {
            "cpu": loaded.resources.cpus,
            "gpu": min(1, ray.cluster_resources().get("GPU", 0)) if gpus is None else gpus,
        }

    return tune.with_resources(made, resources)
