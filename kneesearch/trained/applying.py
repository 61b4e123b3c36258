"""`predict` and `explain`: a model on files that have no labels."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import torch

from kneesearch.data.folders import walk
from kneesearch.data.images import decode
from kneesearch.data.sources import local_path
from kneesearch.errors import InputError, suggest
from kneesearch.models import Classifier
from kneesearch.progress import Progress
from kneesearch.stats.severity import label_key
from kneesearch.storage.files import atomic
from kneesearch.storage.ownership import check_replaceable, marked_with
from kneesearch.storage.tables import SUFFIXES
from kneesearch.trained.model import Model, batches
from kneesearch.training.batches import to_scoring_input
from kneesearch.training.explain import grad_cam, picture

OVERLAY_MARK = b"Written by kneesearch explain"


def find_images(sources: list[str]) -> dict[str, Path]:
    """By name: a file's as it was given, and that of a file in a lone folder relative to that folder."""
    found = {}
    for source in sources:
        path = local_path(source, "images")
        if path.suffix.lower() in SUFFIXES and path.is_file():
            raise InputError(f"{source}: name images or their folder, not a sheet")
        if path.is_file():
            found[source] = path
        elif names := walk(path)[0]:
            found |= {f"{source.rstrip('/')}/{name}" if sources[1:] else name: path / name for name in names}
        else:
            raise InputError(f"{source} holds no PNG, JPEG, TIFF, BMP or DICOM images")
    return found


class Readable:
    """Goes through the images that can be read, and notes why the others cannot."""

    def __init__(self, sources: list[str], progress: Progress):
        self.files, self.progress = find_images(sources), progress
        self.errors: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        for name, path in self.progress.track("Reading images", self.files.items(), len(self.files)):
            try:
                pixels = decode(path).pixels
                if pixels.min() == pixels.max():
                    raise ValueError("it is blank")
            except ValueError as error:
                self.errors[name] = str(error)
            else:
                yield name, pixels
        for name, reason in self.errors.items():
            if len(self.errors) == len(self.files):
                raise InputError(f"no image can be used. {name}: {reason}")
            self.progress.say(f"Left out {name}: {reason}")


def check_table_path(path: Path) -> None:
    """An earlier table of `predict` may be replaced. A sweep's predictions or a manifest may not."""

    def is_predicted(path: Path) -> bool:
        with path.open("rb") as file:
            header = file.readline(2**16).strip()
        return header.startswith(b"image,") and b",prediction,p_" in header and header.endswith(b",error")

    check_replaceable([path], is_predicted)


def predict_files(model: Model, sources: list[str], progress: Progress) -> pd.DataFrame:
    """An image that cannot be used keeps its row, with the reason in `error`."""
    images = Readable(sources, progress)
    table = model.predict(pixels for _, pixels in images)
    table.index = [name for name in images.files if name not in images.errors]
    table = table.reindex(list(images.files)).assign(error=pd.Series(images.errors, dtype=object))
    return table.rename_axis("image").reset_index()


def overlays(model: Model, inputs: list[torch.Tensor], labels: list[int]) -> list[bytes]:
    """The mean Grad-CAM of the members that see the images as the first does."""
    maps = []
    for member, network, x in zip(model.members, model.networks, inputs, strict=True):
        if member.settings.preprocess == model.members[0].settings.preprocess:
            if not isinstance(network.model, Classifier):
                raise NotImplementedError("it is no subclass of kneesearch.models.Classifier")
            wanted = torch.tensor(labels, device=x.device)
            maps.append(grad_cam(network.model, to_scoring_input(x, member.settings), wanted))
    heat = torch.stack(maps).mean(0)
    heat = heat / heat.amax((1, 2), keepdim=True).clamp_min(1e-12)
    return list(map(picture, inputs[0].cpu().numpy(), heat.cpu().numpy()))


def explain_files(model: Model, sources: list[str], label: str | None, out: Path, progress: Progress) -> list[Path]:
    """Write each image beside its overlay, for `label` or else for the class that the model calls it."""
    keys = [label_key(name) for name in model.classes]
    if label is not None and label_key(label) not in keys:
        raise InputError(f"--class: the model has no class '{label}'. {suggest(label, model.classes)}")
    written = []
    for batch in batches(Readable(sources, progress)):
        inputs = model.inputs([pixels for _, pixels in batch])
        called = (
            model.decide(model.answer(inputs)).tolist()
            if label is None
            else [keys.index(label_key(label))] * len(batch)
        )
        try:
            contents = overlays(model, inputs, called)
        except NotImplementedError as error:
            raise InputError(f"'{model.variant}' has no Grad-CAM: {error}") from None
        for (name, _), index, content in zip(batch, called, contents, strict=True):
            parts = [part for part in Path(name).parts if part not in (Path(name).anchor, "..")]
            written.append(out.joinpath(*parts[:-1], f"{parts[-1]}.{model.classes[index].replace('/', '-')}.jpg"))
            check_replaceable(written[-1:], marked_with(OVERLAY_MARK))
            with atomic(written[-1]) as scratch, PIL.Image.open(io.BytesIO(content)) as overlay:
                overlay.save(scratch, "JPEG", quality="keep", comment=OVERLAY_MARK)
    return written
