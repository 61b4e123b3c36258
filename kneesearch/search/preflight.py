"""Checks that need torch, made before anything starts. Most specs need none of them."""

from kneesearch.data.preprocess import input_shape
from kneesearch.errors import InputError
from kneesearch.machine import cores
from kneesearch.search.local_ray import ray_is_running
from kneesearch.search.slots import fit_slots
from kneesearch.spec.designs import design_of
from kneesearch.spec.schema import Resources, Spec

SURE_TO_BUILD = ("se_transformer", "swin_o_nets", "cnn")


def local_cpus(resources: Resources) -> int:
    """A spec that asks for more slots or threads than there are cores gets them, and they share the cores."""
    return max(cores(), (resources.slots or 1) * resources.cpus)


def check_gpus(resources: Resources) -> None:
    if resources.gpus and not ray_is_running():
        import torch

        fit_slots(resources, local_cpus(resources), torch.cuda.device_count(), 1)


def check_models(spec: Spec) -> None:
    """Build and try each model that comes from outside. This also fetches its weights, once, for all workers."""
    for name, variant in design_of(spec).variants.items():
        model = variant.settings.model
        if model["family"] in SURE_TO_BUILD and not (model.get("pretrained") or model.get("weights")):
            continue
        import torch

        from kneesearch import models

        shape = input_shape(spec.data.image_size, variant.settings.preprocess)
        try:
            with torch.no_grad():
                logits = models.build(num_classes=3, image_size=shape, **model).eval()(torch.zeros(2, 1, *shape))
            if logits.shape != (2, 3):
                raise ValueError(f"it maps 2 images of 3 classes to the shape {tuple(logits.shape)}")
        except InputError:
            raise
        except Exception as error:  # Other people's models raise all kinds.
            raise InputError(f"model: the variant '{name}' does not run on {shape} pixels: {error}") from error
