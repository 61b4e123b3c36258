"""The checks that come before any training. Most specs need no torch for them."""

from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

from kneesearch.data.dataset import check_sides, load_dataset
from kneesearch.data.preprocess import input_shape
from kneesearch.errors import InputError
from kneesearch.planning.nodes import check_machine, with_threads
from kneesearch.planning.plan import METHOD, Plan
from kneesearch.planning.validation_sets import with_usable_validation
from kneesearch.planning.workload import most_at_a_time
from kneesearch.progress import Progress
from kneesearch.spec.designs import design_of
from kneesearch.spec.plugins import plug_in
from kneesearch.spec.schema import Spec
from kneesearch.stats.endpoints import endpoint_cuts
from kneesearch.stats.names import check_primary

SURE_TO_BUILD = ("se_transformer", "swin_o_nets", "cnn")
MOST_UNSEEN = 0.1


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


def check_order(plan: Plan) -> None:
    """Refuse what needs an order of severity, if the classes have none."""
    ordered, tune = plan.dataset.audit.listing.ordered, plan.spec.tune
    endpoint_cuts(plan.dataset.classes, ordered, plan.analysis.endpoints)
    check_primary(plan.analysis.metric, ordered)
    losses = tune.space["train.loss"].extremes if tune and "train.loss" in tune.space else []
    for variant in plan.design.variants.values():
        check_primary(variant.settings.train.select or "", ordered)
        if "ordinal" in (variant.settings.train.loss, *losses) and not ordered:
            raise InputError("the ordinal loss needs the classes' order of severity. List them in data.classes.")


def check_framing(plan: Plan) -> None:
    """Refuse steps that these images give no way to do."""
    dataset, space = plan.dataset, plan.spec.tune.space if plan.spec.tune else {}
    for name, variant in plan.design.variants.items():
        steps = variant.settings.preprocess
        changes_view = steps.field_of_view != 1 or "preprocess.field_of_view" in space
        if (steps.hide_knee or changes_view) and not dataset.has_films:
            raise InputError(
                f"The variant '{name}' {'hides the knee' if steps.hide_knee else 'changes the field of view'}, which "
                "needs whole films. These images are used as they are. To crop them anyway, "
                "set data.find_knees to true."
            )
        if steps.hide_knee and steps.crop_knee and steps.field_of_view <= 1:
            raise InputError(
                f"The variant '{name}' hides the knee and crops to it, so it would see nothing. Switch "
                "preprocess.crop_knee off, or set preprocess.field_of_view above 1."
            )
        if steps.mirror_left or "preprocess.mirror_left" in space:
            check_sides(dataset.table)


def prepare(spec: Spec, folder: Path, progress: Progress, method: int = METHOD) -> Plan:
    """Make every check, and audit and split the data. Writes to the cache only."""
    check_machine(spec.resources, progress)
    spec = spec if method > 1 else spec.without_steps_across_sites()
    data = spec.data if method > 1 else spec.data.without_default_cropping()
    dataset = load_dataset(data, progress, spec.report.subgroups)
    if method > 1 and (mended := with_usable_validation(dataset, spec.data.seed)) is not dataset:
        dataset = replace(mended, validation_was_mended=True)
    check_models(spec)
    plan = Plan(spec, dataset, folder, method)
    plan.spec = spec.model_copy(update={"resources": with_threads(spec.resources, most_at_a_time(plan))})
    check_order(plan)
    check_framing(plan)
    return plan
