"""The methods: the settings that the variants share."""

from kneesearch.report.film_methods import idle_steps, knee_search
from kneesearch.report.kinds import SweepReport
from kneesearch.report.terms import phrase, term
from kneesearch.report.variant_settings import FAMILY, Flat, shared_settings
from kneesearch.spec.settings import PLUGGED
from kneesearch.stats.names import ON_PROBABILITIES, TITLES
from kneesearch.words import counted, listed, sentences

WARPS = {
    "augment.rotation": "augment.max_degrees",
    "augment.scale": "augment.max_scale",
    "augment.translation": "augment.max_shift",
}
"""Each of these switches is described by its limit."""
OPTIMISATION = tuple(
    f"train.{key}" for key in ("optimizer", "lr", "weight_decay", "momentum", "schedule", "warmup", "clip_norm")
)
AFTER_TRAINING = ("train.flip_averaging", "train.prior_correction")


def has_effect(key: str, settings: Flat) -> bool:
    if key == "model.recurrent_units" and settings[FAMILY] == "se_transformer":
        return settings["model.bilstm"] or settings["model.bigru"]
    if key == "model.name" and settings[FAMILY] == "swin_o_nets":
        return bool(settings["model.pretrained"] or settings["model.weights"])
    if needs := term(key, settings[FAMILY]).needs:
        return settings.get(needs[0]) == needs[1] and has_effect(needs[0], settings)
    return not key.startswith(PLUGGED)


def phrases(settings: Flat, keys: list[str], tuned: list[str], used_by: list[Flat]) -> list[str]:
    """For the keys that have an effect in these settings, or in one of the variants that start from them."""
    family, texts = settings[FAMILY], []
    for key in keys:
        if not any(has_effect(key, each) for each in (settings, *used_by) if each[FAMILY] == family):
            continue
        if key in tuned:
            texts.append(f"a tuned {'use of ' if isinstance(settings[key], bool) else ''}{short_noun(key, family)}")
        elif key not in WARPS or WARPS[key] in tuned:
            texts.append(phrase(key, settings[key], family))
    return list(filter(None, texts))


def short_noun(key: str, family: str) -> str:
    return term(key, family).noun.removeprefix("the ")


def shared_phrases(report: SweepReport, section: str | tuple[str, ...], *, without: tuple[str, ...] = ()) -> list[str]:
    settings = shared_settings(report)
    keys = [key for key in settings if key.startswith(section) and key not in without]
    variants = [each.settings for each in report.described if each.settings]
    return phrases(settings, keys, report.tuned_keys, variants)


def initial_weights(settings: Flat) -> str:
    """Pretrained weights have a phrase of their own, and a user's model may load any."""
    chosen = ":" in settings[FAMILY] or settings.get("model.pretrained") or settings.get("model.weights")
    return "" if chosen else "random initial weights"


def preprocessing(report: SweepReport) -> str:
    settings, size = shared_settings(report), report.spec["data"]["image_size"]
    steps = shared_phrases(report, "preprocess.", without=idle_steps(report))
    augmentations = shared_phrases(report, "augment.")
    height = size // 2 if settings["preprocess.joint_crop"] else size
    warps = any(settings[switch] and settings[limit] for switch, limit in WARPS.items())
    return sentences(
        knee_search(report),
        f"Images were converted to grey levels and resized to {size} by {height} pixels.",
        f"Preprocessing included {listed(steps)}." if steps else "",
        f"Training images were augmented with {listed(augmentations)}."
        if augmentations
        else "No augmentation was used.",
        "Validation and test images were blurred slightly, to match the blur that this adds." if warps else "",
    )


def model(report: SweepReport) -> str:
    settings = shared_settings(report)
    switches = tuple(key for key, value in settings.items() if isinstance(value, bool))
    options = shared_phrases(report, "model.", without=(FAMILY, *switches))
    parts = [text for text in shared_phrases(report, "model.", without=(FAMILY,)) if text not in options]
    options += filter(None, [initial_weights(settings)])
    sizes = sorted({round(each.costs["parameters"]) for each in report.variants if each.costs.get("parameters", 0) > 0})
    size = ""
    if sizes:
        size = f"The models had {sizes[0]:,}{f' to {sizes[-1]:,}' if sizes[1:] else ''} parameters."
    return sentences(
        f"The model was {phrase(FAMILY, settings[FAMILY], settings[FAMILY])}.",
        f"It included {listed(parts)}." if parts else "",
        f"It had {listed(options)}." if options else "",
        size,
    )


def training(report: SweepReport) -> str:
    seeds, workers = report.used_seeds, report.spec["resources"]["workers"]
    elsewhere, automatic = ("train.select", *OPTIMISATION, *AFTER_TRAINING), ""
    if report.spec["seeds"] == "auto":
        automatic = (
            "The number of seeds was chosen on validation data, before any test image was scored: seeds were added, "
            f"up to {report.spec['max_seeds']}, while this was expected to narrow a confidence interval usefully."
        )
    missing = ""
    if report.missing:
        missing = f"The analysis lacks {counted(len(report.missing), 'planned run')} that failed or had not finished."
    return sentences(
        f"Each training used {listed(shared_phrases(report, 'train.', without=elsewhere))}.",
        f"The weights were optimised with {listed(shared_phrases(report, OPTIMISATION))}.",
        f"Each batch was divided among {workers} workers." if workers > 1 else "",
        f"Each variant was trained with {counted(len(seeds), 'random seed')} ({listed(seeds)}).",
        automatic,
        f"From each training, we kept the epoch with the best validation {TITLES[report.select]}.",
        missing,
    )


def prediction(report: SweepReport) -> str:
    # Only the sweeps of version 0.1.0 correct the prior.
    additions = shared_phrases(report, AFTER_TRAINING if report.method == 1 else "train.flip_averaging")
    rule = "The predicted class was the one with the highest probability."
    if report.decision_rule:
        scaling = (
            "Each model's probabilities were calibrated by temperature scaling (Guo et al., 2017) on validation data."
        )
        if report.metric not in ON_PROBABILITIES:
            rule = (
                f"A decision rule was then fitted on the same data, to choose the classes that give the best expected "
                f"{TITLES[report.metric]}. If the expected gain was very small, the class with the "
                "highest probability was chosen. This was done in the same way for all variants."
            )
        rule = f"{scaling} {rule}"
    return sentences(
        f"Prediction used {listed(additions)}." if additions else "",
        rule,
        "Test images were not used to choose epochs, settings or decision rules within this analysis.",
    )


def software(report: SweepReport) -> str:
    versions = report.versions
    devices = sorted({run.device for run in report.runs if run.device})
    precisions = sorted({run.precision for run in report.runs if run.precision})
    return sentences(
        f"We used kneesearch {versions['kneesearch']} with PyTorch {versions['torch']} (Paszke et al., 2019) and Ray "
        f"{versions['ray']} (Liaw et al., 2018).",
        f"The models were trained on {listed(devices)} in {listed(precisions)} precision." if devices else "",
    )
