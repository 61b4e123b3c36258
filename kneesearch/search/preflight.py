"""Checks that need torch, made before anything starts. Most specs need none of them."""

from math import prod
from typing import Any

from kneesearch.data.preprocess import input_shape
from kneesearch.errors import InputError
from kneesearch.search.local_ray import in_ray_job, ray_is_running
from kneesearch.search.nodes import this_machine
from kneesearch.search.slots import fit_slots
from kneesearch.spec.designs import design_of
from kneesearch.spec.plugins import plug_in
from kneesearch.spec.schema import Resources, Spec

SURE_TO_BUILD = ("se_transformer", "swin_o_nets", "cnn")
MOST_UNSEEN = 0.1


def check_gpus(resources: Resources) -> None:
    if resources.gpus and not (ray_is_running() or in_ray_job()):
        import torch

        fit_slots(resources, [this_machine(resources, torch.cuda.device_count())])


def check_patches(name: str, model: Any, shape: tuple[int, int]) -> None:
    """timm's vision transformers drop what is left beyond their last whole patch, without a word."""
    embedding = getattr(getattr(model, "net", None), "patch_embed", None)
    patch = getattr(embedding, "patch_size", None)
    if not isinstance(patch, tuple) or getattr(embedding, "dynamic_img_pad", True):
        return
    share = 1 - prod(side - side % step for side, step in zip(shape, patch, strict=True)) / prod(shape)
    if share > MOST_UNSEEN:
        raise InputError(
            f"model: the variant '{name}' would never see {share:.0%} of each image, as its patches do not divide "
            f"{shape} pixels. Change data.image_size, or patch_size in the model's arguments."
        )


def check_models(spec: Spec) -> None:
    """Build and try each model that comes from outside. This also fetches its weights, once, for all workers."""
    for name, variant in design_of(spec).variants.items():
        model = variant.settings.model
        for path in variant.settings.plug_ins():
            plug_in(path)
        if model["family"] in SURE_TO_BUILD and not (model.get("pretrained") or model.get("weights")):
            continue
        import torch

        from kneesearch import models

        shape = input_shape(spec.data.image_size, variant.settings.preprocess)
        try:
            with torch.no_grad():
                built = models.build(num_classes=3, image_size=shape, **model).eval()
                logits = built(torch.zeros(2, 1, *shape))
            if logits.shape != (2, 3):
                raise ValueError(f"it maps 2 images of 3 classes to the shape {tuple(logits.shape)}")
            check_patches(name, built, shape)
        except InputError:
            raise
        except Exception as error:  # Other people's models raise all kinds.
            raise InputError(f"model: the variant '{name}' does not run on {shape} pixels: {error}") from error
