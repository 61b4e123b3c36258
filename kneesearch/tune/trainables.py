"""A spec as a Tune trainable. Each step trains one epoch, in the workers of a trainer that outlives the trial."""

import os
import shutil
import sys
import tempfile
import uuid
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import ray
from ray import tune

from kneesearch.data.dataset import Dataset
from kneesearch.errors import DivergedError
from kneesearch.planning.preparing import prepare
from kneesearch.planning.slots import Slots
from kneesearch.planning.study_plan import trial_seed
from kneesearch.progress import Progress
from kneesearch.report.audit_summary import announce_dataset
from kneesearch.spec.designs import design_of
from kneesearch.spec.loading import SpecSource
from kneesearch.spec.schema import Spec
from kneesearch.storage.base import Storage
from kneesearch.storage.files import file_digest
from kneesearch.training.jobs import CHECKPOINT, Job
from kneesearch.tune.configs import resolve, tunable
from kneesearch.workers.capacity import Capacity, drivers_node_resource
from kneesearch.workers.channel import start_channel
from kneesearch.workers.requests import Request, WorkerSetup
from kneesearch.workers.trainer import WarmTrainer

SCORE, FINISHED = "score", "finished"
JOB, OUTCOME = "job", "outcome"
"""A sweep puts its `Job` into the config, and gets each `Outcome` back in the result."""


@dataclass(frozen=True)
class Inputs:
    """A sweep gives all of them. In your own Tuner, each trainable has a channel and a scratch folder of its own."""

    spec: Spec
    dataset: Dataset
    slots: Slots | None = None
    storage: Storage | None = None
    folder: Path | None = None
    channel: Any = None
    current_folder: Path = field(default_factory=Path.cwd)
    import_path: list[str] = field(default_factory=lambda: list(sys.path))


class EpochTrainable(tune.Trainable):
    """It runs on the driver's node and reserves no CPU, since its trainer's workers reserve theirs."""

    def setup(self, config: dict[str, Any], inputs: Inputs) -> None:
        sys.path += [entry for entry in inputs.import_path if entry not in sys.path]
        self.inputs = inputs
        self.request: Request | None = None
        self.scratch = tempfile.TemporaryDirectory(prefix="kneesearch-slot-", ignore_cleanup_errors=True)
        self.own_folder = Path(self.scratch.name, uuid.uuid4().hex)
        self.weights_digest = cache(file_digest)
        workers = WorkerSetup(
            inputs.slots or Capacity(inputs.spec.resources).slots,
            inputs.spec.resources.idle_seconds,
            inputs.folder or Path(self.scratch.name),
            inputs.storage.for_workers() if inputs.storage else None,
            ray.get_runtime_context().get_node_id(),
            inputs.current_folder,
            inputs.import_path,
        )
        self.trainer = WarmTrainer(workers, inputs.channel or start_channel(), self.scratch.name)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        shutil.rmtree(self.own_folder, ignore_errors=True)
        self.own_folder, self.request = self.own_folder.with_name(uuid.uuid4().hex), None
        return True

    def _request(self) -> Request:
        spec, job = self.inputs.spec, self.config.get(JOB)
        if job is None:
            resolved = resolve(spec, design_of(spec), self.config)
            seed = trial_seed(spec.tune.seed if spec.tune else 0, 0, 0)
            job = Job(self.own_folder, resolved.settings, seed, resolved.fold)
        os.chdir(self.inputs.current_folder)  # The spec's paths start there.
        task = self.inputs.dataset.task(job.settings.preprocess, job.fold, Progress(quiet=True))
        weights = Path(job.settings.model.get("weights") or "")
        digest = self.weights_digest(weights) if weights.is_file() else ""
        return Request(self.trial_id, job, task if job.needs_test_data else task.for_tuning(), digest)

    def step(self) -> dict[str, Any]:
        self.request = self.request or self._request()
        outcome = self.trainer.run_epoch(self.request)
        result = {"epoch": len(outcome.curve), SCORE: outcome.merit, FINISHED: outcome.finished, "done": outcome.done}
        if JOB in self.config:  # A failure is a result too, since raising would throw the warm workers away.
            return result | {OUTCOME: outcome}
        if outcome.diverged:
            raise DivergedError(outcome.error or f"the loss is not finite in epoch {len(outcome.curve) + 1}")
        if outcome.error:
            raise RuntimeError(outcome.error)
        return outcome.curve[-1] | result

    def save_checkpoint(self, folder: str) -> None:
        """For schedulers that pause trials. One that has ended keeps no weights."""
        if (self.own_folder / CHECKPOINT).exists():
            shutil.copy(self.own_folder / CHECKPOINT, folder)

    def load_checkpoint(self, folder: str) -> None:
        self.reset_config(self.config)
        shutil.copytree(folder, self.own_folder)

    def cleanup(self) -> None:
        self.trainer.stop()
        self.scratch.cleanup()


def trainable(spec: SpecSource) -> type[tune.Trainable]:
    """A trainable that trains one epoch a step, and never sees test data. The data is audited and decoded now.

    Its config holds `variant`, `fold`, `seed`, components and any dotted settings; all are optional. It reports
    each epoch's `train_*` and `val_*` metrics, `epoch`, and `score`: the selecting metric at the best epoch so
    far, signed so that more is better.

    Give the Tuner `reuse_actors=True`, or each trial waits many seconds for new workers. The spec's `resources`
    say what the workers get and how many trials run at a time, so do not wrap this in `tune.with_resources`.

    Example:
        >>> config = tune.TuneConfig(reuse_actors=True)  # doctest: +SKIP
        >>> tune.Tuner(trainable("demo"), param_space=param_space("demo"), tune_config=config).fit()  # doctest: +SKIP
    """
    loaded, design = tunable(spec)
    with Progress() as progress:
        dataset = prepare(loaded, Path(), progress).dataset
        announce_dataset(dataset, progress)
        for variant in design.variants.values():
            dataset.decoded(variant.settings.preprocess, progress)

    def share_of_node() -> dict[str, float]:
        """Just too much for one trainable more than there are slots. Ray counts in ten-thousandths."""
        return {drivers_node_resource(): (10_000 // (Capacity(loaded.resources).count + 1) + 1) / 10_000}

    made = tune.with_parameters(EpochTrainable, inputs=Inputs(loaded, dataset))
    return tune.with_resources(made, lambda config: tune.PlacementGroupFactory([share_of_node()]))
