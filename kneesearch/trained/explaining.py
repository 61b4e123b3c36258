"""`explain`: Grad-CAM pictures of new images."""

import io
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import torch

from kneesearch.data.preprocess import onto_image
from kneesearch.errors import InputError, suggest
from kneesearch.models import Classifier
from kneesearch.stats.severity import label_key
from kneesearch.storage.files import atomic
from kneesearch.storage.ownership import check_replaceable, marked_with
from kneesearch.trained.applying import NewImages
from kneesearch.trained.locating import Located
from kneesearch.trained.model import Model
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
    placed = [onto_image(heat, film.shape, steps, region) for heat, region in zip(heats, image.regions, strict=True)]
    for region in image.regions:
        cv2.rectangle(film, region.window(film.shape, steps), 255, max(1, film.shape[1] // FILM_WIDTH))
    return picture(film, np.max(placed, 0), min(FILM_WIDTH, max(PICTURE_WIDTH, film.shape[1])))


def pictures_of(model: Model, image: Located, label: int | None, whole_film: bool) -> Iterator[tuple[str, bytes]]:
    """Each with the end of its file's name, such as `left.2`."""
    inputs = model.inputs([image])
    called = model.decide(model.answer(inputs)).tolist() if label is None else [label] * len(image.regions)
    try:
        heats = heat_maps(model, inputs, called)
    except NotImplementedError as error:
        raise InputError(f"'{model.variant}' has no Grad-CAM: {error}") from None
    endings = [
        ".".join(filter(None, [region.name, model.classes[index].replace("/", "-"), UNLIKE_MARK if unlike else ""]))
        for region, index, unlike in zip(image.regions, called, model.unlike(inputs), strict=True)
    ]
    if whole_film:
        yield ".".join([*endings, "film"]), on_whole_film(model, image, heats)
    else:
        yield from zip(endings, map(picture, inputs[0].cpu().numpy(), heats), strict=True)


def explain_files(model: Model, images: NewImages, label: str | None, whole_film: bool, out: Path) -> list[Path]:
    """Write each knee beside its overlay, for `label` or else for the class that the model calls it."""
    keys = [label_key(name) for name in model.classes]
    if label is not None and label_key(label) not in keys:
        raise InputError(f"--class: the model has no class '{label}'. {suggest(label, model.classes)}")
    wanted, written = None if label is None else keys.index(label_key(label)), []
    for name, image in images:
        parts = [part for part in Path(name).parts if part not in (Path(name).anchor, "..")]
        for ending, content in pictures_of(model, image, wanted, whole_film):
            written.append(out.joinpath(*parts[:-1], f"{parts[-1]}.{ending}.jpg"))
            check_replaceable(written[-1:], marked_with(OVERLAY_MARK))
            with atomic(written[-1]) as scratch, PIL.Image.open(io.BytesIO(content)) as overlay:
                overlay.save(scratch, "JPEG", quality="keep", comment=OVERLAY_MARK)
    return written
