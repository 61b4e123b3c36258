"""`explain`: Grad-CAM pictures of new images."""

import io
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import torch

from kneesearch.data.preprocess import onto_image
from kneesearch.data.scan import batches
from kneesearch.errors import InputError, suggest
from kneesearch.models import Classifier
from kneesearch.stats.severity import label_key
from kneesearch.storage.files import atomic
from kneesearch.storage.ownership import check_replaceable, marked_with
from kneesearch.trained.applying import NewImages
from kneesearch.trained.locating import Located
from kneesearch.trained.model import BATCH, Model
from kneesearch.trained.screening import warnings_for
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.explain import PICTURE_WIDTH, grad_cam, picture

OVERLAY_MARK = b"Written by kneesearch explain"
UNLIKE_MARK = "unlike-training"
FILM_WIDTH = 800


def heat_maps(model: Model, inputs: list[torch.Tensor], labels: list[int]) -> np.ndarray:
    """The mean Grad-CAM of the members that see the images as the first does."""
    maps = []
    for member, network, x in zip(model.members, model.networks, inputs, strict=True):
        if member.settings.preprocess == model.members[0].settings.preprocess:
            if not isinstance(network.model, Classifier):
                raise NotImplementedError("it is not a subclass of kneesearch.models.Classifier")
            wanted = torch.tensor(labels, device=x.device)
            maps.append(grad_cam(network.model, to_scoring_input(x, member.settings), wanted))
    heat = torch.stack(maps).mean(0)
    return (heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-12)).cpu().numpy()


def on_whole_film(model: Model, image: Located, heats: np.ndarray) -> bytes:
    """The film, with a frame around each part that the model has seen."""
    steps, film = model.members[0].settings.preprocess, image.pixels.copy()
    placed = []
    for heat, region in zip(heats, image.regions, strict=True):
        stretch = region.stretch(image.pixels, steps)
        placed.append(onto_image(heat, film.shape, steps, region, stretch))
        window = region.window(film.shape, steps, stretch)
        cv2.rectangle(film, window, 255, max(1, film.shape[1] // FILM_WIDTH))
    return picture(film, np.max(placed, 0), min(FILM_WIDTH, max(PICTURE_WIDTH, film.shape[1])))


@dataclass(frozen=True)
class Overlay:
    """One picture, of one knee or of all knees of a film."""

    image: str
    answers: list[str]
    """For each knee, such as `left.2`."""
    unlike: np.ndarray
    """For each knee, whether it is unlike the training images."""

    def path(self, out: Path, whole_film: bool, warnings: Iterator[str]) -> Path:
        """It takes one of the `warnings` for each knee."""
        *folders, name = (part for part in Path(self.image).parts if part not in (Path(self.image).anchor, ".."))
        endings = [f"{answer}.{UNLIKE_MARK}" if next(warnings) else answer for answer in self.answers]
        return out.joinpath(*folders, ".".join([name, *endings, "film.jpg" if whole_film else "jpg"]))


def overlays_of(
    model: Model, batch: list[tuple[str, Located]], label: int | None, whole_film: bool
) -> Iterator[tuple[Overlay, bytes]]:
    inputs = model.inputs([image for _, image in batch])
    called = model.decide(model.answer(inputs)).tolist() if label is None else [label] * len(inputs[0])
    try:
        heats = heat_maps(model, inputs, called)
    except NotImplementedError as error:
        raise InputError(f"'{model.variant}' has no Grad-CAM: {error}") from None
    unlike, seen, next_row = model.unlike(inputs), inputs[0].cpu().numpy(), count()
    for name, image in batch:
        rows = list(islice(next_row, len(image.regions)))
        answers = [
            ".".join(filter(None, [region.name, model.classes[called[row]].replace("/", "-")]))
            for region, row in zip(image.regions, rows, strict=True)
        ]
        if whole_film:
            yield Overlay(name, answers, unlike[rows]), on_whole_film(model, image, heats[rows])
        else:
            for answer, row in zip(answers, rows, strict=True):
                yield Overlay(name, [answer], unlike[[row]]), picture(seen[row], heats[row])


def explain_files(model: Model, images: NewImages, label: str | None, whole_film: bool, out: Path) -> list[Path]:
    """Write each knee beside its overlay, for `label` or else for the class that the model calls it.

    A picture's name depends on whether the whole set is unlike the training images, so all wait until that is known.
    """
    keys = [label_key(name) for name in model.classes]
    if label is not None and label_key(label) not in keys:
        raise InputError(f"--class: the model has no class '{label}'. {suggest(label, model.classes)}")
    wanted = None if label is None else keys.index(label_key(label))
    with tempfile.TemporaryFile() as waiting:
        sized = [
            (overlay, waiting.write(content))
            for batch in batches(images, BATCH)
            for overlay, content in overlays_of(model, batch, wanted, whole_film)
        ]
        warnings = iter(warnings_for(np.array([knee for overlay, _ in sized for knee in overlay.unlike], bool)))
        paths = [overlay.path(out, whole_film, warnings) for overlay, _ in sized]
        check_replaceable(paths, marked_with(OVERLAY_MARK))
        waiting.seek(0)
        for path, (_, size) in zip(paths, sized, strict=True):
            with atomic(path) as scratch, PIL.Image.open(io.BytesIO(waiting.read(size))) as drawn:
                drawn.save(scratch, "JPEG", quality="keep", comment=OVERLAY_MARK)
    return paths
