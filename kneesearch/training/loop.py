"""The training loop.

Every epoch seeds its own random streams from the seed and its number. A training that is resumed, moved to
another worker or run after other trainings therefore gives the same numbers, and no random state is stored.
"""

import copy
import math
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from kneesearch import models
from kneesearch.errors import DivergedError
from kneesearch.spec.plugins import plug_in
from kneesearch.spec.settings import Settings
from kneesearch.stats.metrics import score
from kneesearch.storage.files import derive_seed
from kneesearch.training.batches import Augmentation, batch_slices, epoch_order
from kneesearch.training.curves import Curve, best_epoch, finished
from kneesearch.training.data_parallel import SINGLE_WORKER, DataParallel
from kneesearch.training.device import Images, precision, resident, training_dtype
from kneesearch.training.objective import image_weights, learning_rate, losses, make_optimizer
from kneesearch.training.predict import probabilities
from kneesearch.training.task import Task


def build_model(settings: Settings, num_classes: int, images: Images) -> nn.Module:
    """The model for these settings, on the images' device."""
    model = models.build(num_classes=num_classes, image_size=images.size, **settings.model)
    return model.to(images.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def random_stream(settings: Settings, seed: int, *name: str | int) -> torch.Generator:
    return torch.Generator().manual_seed(derive_seed(seed, settings.train.stream, *name))


def training_labels(settings: Settings, seed: int, task: Task) -> Tensor:
    labels = torch.tensor(task.labels[task.train])
    if settings.train.shuffle_labels:
        return labels[torch.randperm(len(labels), generator=random_stream(settings, seed, "labels"))]
    return labels


class Training:
    """One model in training, with its validation curve and the weights of its best epoch."""

    def __init__(
        self, settings: Settings, seed: int, task: Task, device: torch.device, parallel: DataParallel = SINGLE_WORKER
    ):
        self.settings, self.task, self.device, self.parallel = settings, task, device, parallel
        self.stream = partial(random_stream, settings, seed)
        self.images = resident(task.images, device)
        self.labels = training_labels(settings, seed, task)
        torch.manual_seed(self.stream("weights").initial_seed())
        self.model = build_model(settings, len(task.classes), self.images)
        self.optimizer = make_optimizer(self.model, settings.train)
        self.dtype = training_dtype(self.model, settings.train)
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.scored = copy.deepcopy(self.model) if settings.train.weight_averaging else self.model
        self.trained = parallel.wrap(self.model)
        self.curve: Curve = []
        self.best: dict[str, Tensor] = {}

    @property
    def finished(self) -> bool:
        return finished(self.curve, self.settings.train)

    def run_epoch(self, on_step: Callable[[float], object] = lambda share: None) -> None:
        """Train and validate one epoch. `on_step` hears which share of it is done."""
        started = time.perf_counter()
        loss, accuracy = self._train(len(self.curve), on_step)
        self.parallel.broadcast_buffers(self.scored)
        rows = self.task.val[self.parallel.share(range(len(self.task.val)))]
        validation = self.parallel.gather(
            probabilities(self.scored, self.task, rows, self.settings), len(self.task.val)
        )
        if not math.isfinite(loss + validation.sum()):
            raise DivergedError(f"the loss is not finite in epoch {len(self.curve) + 1}")
        scores = score(validation, self.task.labels[self.task.val], ordered=self.task.ordered)
        self.curve.append(
            {"train_loss": loss, "train_accuracy": accuracy, "train_seconds": time.perf_counter() - started}
            | {f"val_{name}": value for name, value in scores.items()}
        )
        if best_epoch(self.curve, self.settings.train) == len(self.curve) - 1:
            self.best = {name: value.clone() for name, value in self.scored.state_dict().items()}

    def _train(self, epoch: int, on_step: Callable[[float], object]) -> tuple[float, float]:
        train, device = self.settings.train, self.device
        order = epoch_order(self.labels, train.balance == "sampling", self.stream("order", epoch))
        streams = self.stream("warps", epoch), self.stream("appearances", epoch)
        augmentation = Augmentation(self.settings, len(order), self.images, *streams)
        rows = torch.tensor(self.task.train)[order].to(self.images.pixels.device)
        labels, weights = self.labels[order].to(device), image_weights(self.labels, train)[order].to(device)
        torch.manual_seed(self.stream("dropout", epoch).initial_seed() + self.parallel.rank)

        plugged_in = [
            (plug_in(name), self.stream(name, epoch, self.parallel.rank)) for name in self.settings.augment.plugins
        ]
        batches = batch_slices(len(order), train.batch_size)
        totals = torch.zeros(2, device=device)  # Read once, at the end: reading waits for the GPU.
        self.trained.train()
        for index, batch in enumerate(batches):
            whole = range(len(order))[batch]
            share = self.parallel.share(whole)
            own = slice(share.start, share.stop)
            x = augmentation(self.images[rows[own]], own)
            for change, generator in plugged_in:
                x = change(x, generator)
            # The mean over the workers must be the mean over the whole batch, however that was divided.
            parts = 1 if share == whole else self.parallel.size
            step, steps = epoch * len(batches) + index, train.epochs * len(batches)
            totals += parts * self.step(x, labels[own], weights[own], step, steps, len(whole) / parts)
            on_step((index + 1) / len(batches))
        loss, accuracy = (self.parallel.mean(totals) / len(order[: batches[-1].stop])).tolist()
        return loss, accuracy

    def step(self, x: Tensor, labels: Tensor, weights: Tensor, step: int, steps: int, divisor: float) -> Tensor:
        """Update the weights once, by the summed loss over `divisor`. Returns that sum and the right answers."""
        train = self.settings.train
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(step, steps, train)
        with precision(self.device, self.dtype):
            logits = self.trained(x)
        loss = losses(logits, labels, train) * weights
        self.scaler.scale(loss.sum() / divisor).backward()
        if train.clip_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.model.parameters(), train.clip_norm, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        if self.scored is not self.model:
            self._average(step)
        return torch.stack([loss.detach().sum(), (logits.argmax(1) == labels).sum()])

    def _average(self, step: int) -> None:
        """A running mean of about the last tenth of the steps so far, whatever the training's length."""
        pairs = zip(self.scored.state_dict().values(), self.model.state_dict().values(), strict=True)
        for mean, current in pairs:
            if mean.is_floating_point():
                mean.lerp_(current, 9 / (step + 9))
