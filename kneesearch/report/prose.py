"""The report's sentences: verdicts, warnings, limits and the methods paragraph."""

from typing import Any

from kneesearch.errors import some
from kneesearch.report.audit_summary import audit_warnings
from kneesearch.report.numbers import absent, interval, level, number, p_value
from kneesearch.stats.names import MIN_SEEDS, TITLES

Results = dict[str, Any]


def verdict_sentence(contrast: dict[str, Any], results: Results) -> str:
    variant, reference, margin = contrast["variant"], contrast["reference"], f"{results['margin']:g}"
    better, worse = (
        ("does more good than", "does less good than")
        if contrast["kind"] == "interaction"
        else ("is better than", "is worse than")
    )
    claims = {
        "helps": f"{variant} {better} {reference}",
        "hurts": f"{variant} {worse} {reference}",
        "negligible": f"{variant} differs from {reference}, but by less than the margin of {margin}",
        "equivalent": f"{variant} and {reference} are the same to within {margin}",
        "inconclusive": f"This study cannot tell whether {variant} differs from {reference}",
        "descriptive": f"{variant} against {reference} is described, not tested, as {contrast['note']}",
    }
    sentence = claims[contrast["verdict"]] + ", averaged over the other components" * (contrast["kind"] != "pair")
    if not absent(contrast["difference"]):
        sentence += f": {TITLES[contrast['metric']]} {number(contrast['difference'], '+.3f')}"
    if contrast["verdict"] != "descriptive":
        sentence += f" ({level(results)} {interval(contrast, '+.3f')}; Holm p {p_value(contrast['p_adjusted'])})"
    if contrast["verdict"] == "inconclusive":
        sentence += f". It could be expected to find a gap of {number(contrast['detectable_gap'])} or more"
    return sentence + "."


def at_chance(variant: dict[str, Any]) -> bool:
    """MCC is 0 for any constant or random answer. Below three seeds, its interval is too wide to go by."""
    mcc = variant["metrics"]["mcc"]
    tested = len(variant["seeds"]) >= MIN_SEEDS and not absent(mcc["ci_low"])
    return (mcc["ci_low"] if tested else mcc["mean"] or 0) <= 0


def warnings(results: Results) -> list[str]:
    found = audit_warnings(results["audit"]) if "audit" in results else []
    if unlearnt := [v["name"] for v in results["variants"] if "metrics" in v and at_chance(v)]:
        found.append(
            f"Not shown to beat always answering one class: {some(unlearnt, 8)}. A contrast between models that "
            "have learnt nothing says nothing of their components."
        )
    if results["exploratory"]:
        found.append(f"All verdicts are exploratory, because {' and '.join(results['exploratory'])}.")
    return found + results["notes"]


def trial_counts(tuning: dict[str, Any]) -> str:
    counts = tuning["trials"]
    return f"{counts[0]} to {counts[-1]}" if counts[1:] else str(counts[0])


def limits(results: Results) -> list[str]:
    found = [
        "The intervals cover the seeds and the choice of test patients. They leave out the sampling of the "
        "training set, and shifts between sites, devices and graders.",
        "An inconclusive verdict means that the study was too small to tell. It is no evidence that a component "
        "does nothing.",
    ]
    if any(contrast["seeds"] in (3, 4) for contrast in results["contrasts"]):
        found.append("With three or four seeds, false positives reached 7% in simulation, at alpha 0.05. Use five.")
    if results.get("external"):
        return [*found, "Earlier evaluations on these images are not counted as looks."]
    if "spec" not in results:
        return [
            *found,
            "These predictions were made elsewhere. Their split, tuning and earlier looks are unknown here.",
        ]
    spec, tuning = results["spec"], results["tuning"]
    if tuning and len(tuning["trials"]) > 1:
        found.append(f"The variants had unequal tuning budgets, of {trial_counts(tuning)} trials, which favours some.")
    if tuning and tuning["shared"]:
        found.append("All variants of the main family use the settings tuned for the full model, which may favour it.")
    elif tuning:
        found.append(
            "Each variant was tuned once, and the intervals leave out luck in tuning: a contrast compares the "
            "variants with the settings that were chosen. With tune.shared, all variants get the same settings."
        )
    else:
        found.append("No setting was tuned, so a contrast holds for the spec's settings only.")
    if (
        (spec["ablation"]["design"] or ["ladder"]) == ["ladder"]
        and len(results["components"]) > 1
        and not spec["ablation"]["variants"]
    ):
        found.append("A ladder confounds each component with its place in the order. A factorial does not.")
    if not results["audit"]["searched_warped_copies"]:
        found.append("Rotated and cropped copies were not searched for.")
    found.append(
        f"This is look {results['look']} of {results['looks']} at this test set in this sweep folder. Looks from "
        "other folders or tools are not counted."
    )
    return found


def statistics_method(results: Results) -> str:
    return (
        f"The primary metric was {TITLES[results['metric']]}, on {results['test_images']:,} test images of "
        f"{results['test_patients']:,} patients. Variants were compared by Obuchowski-Rockette-Hillis analysis with "
        "seeds as readers and a leave-one-patient-out jackknife, modified by a floor on the variance between seeds "
        f"and a Satterthwaite term for the patients. Holm's method adjusted for {len(results['contrasts'])} "
        f"contrast(s) at a two-sided alpha of {results['alpha']:g}, and two one-sided tests assessed equivalence "
        f"within {results['margin']:g}. All other results are exploratory."
    )


def data_method(results: Results) -> str:
    audit, data, splits = results["audit"], results["spec"]["data"], results["splits"]
    kind = "synthetic knee phantoms" if results["synthetic"] else "radiographs"
    left_out = "; ".join(f"{reason}, {count:,}" for reason, count in audit["exclusions"].items())
    unit = "group of copies, as patients were not all known" if audit["images_without_patient"] else "patient"
    if results["folds"] > 1:
        parts = f"{results['folds']} cross-validation folds, each with validation data from its own training part"
    else:
        parts = "training, validation and test sets of {:,}, {:,} and {:,} images".format(
            *(splits[name]["images"] for name in ("train", "val", "test"))
        )
    return (
        f"We used {audit['kept']:,} {kind} in {len(results['classes'])} classes ({', '.join(results['classes'])}), "
        f"after screening for copies and unreadable files (left out: {left_out or 'none'}). "
        f"They were partitioned by {unit} into {parts}, and resized to a width of {data['image_size']} pixels."
    )


def training_method(results: Results) -> str:
    spec, versions = results["spec"], results["versions"]
    train, tune, model = spec["train"], results["tuning"], spec["model"]
    steps, augmentations = (
        ", ".join(name.replace("_", " ") for name, value in spec[section].items() if value is True) or "none"
        for section in ("preprocess", "augment")
    )
    start = "pretrained" if model.get("pretrained") or model.get("weights") else "random"
    devices, precisions = (
        " and ".join(sorted({run[key] for run in results["runs"] if run[key]})) for key in ("device", "precision")
    )
    tuning = "No hyperparameter was tuned."
    if tune:
        tuning = (
            f"We tuned {', '.join(tune['keys'])} on validation data only, with {trial_counts(tune)} trials "
            f"{'for the full model' if tune['shared'] else 'for each variant'} "
            f"({'a search of our own in Ray Tune' if tune['own'] else 'TPE with asynchronous successive halving'})."
        )
    return (
        f"Except where a variant or its tuning changed them, the settings were: model {model['family']} from {start} "
        f"weights; preprocessing: {steps}; augmentation: {augmentations}; {train['optimizer']} with a learning rate "
        f"of {train['lr']:g} ({train['schedule']} schedule) and weight decay {train['weight_decay']:g}; "
        f"{train['loss'].replace('_', '-')} loss; batches of {train['batch_size']}; at most {train['epochs']} epochs. "
        f"{tuning} Each of {len(results['variants'])} variant(s) was then trained with the seeds "
        f"{', '.join(map(str, spec['seeds']))}; the epoch with the best validation "
        f"{TITLES[train['select'] or results['metric']]} was scored once on the test data. We used kneesearch "
        f"{versions['kneesearch']} and PyTorch {versions['torch']} on {devices}, and trained in {precisions}."
    )


def methods(results: Results) -> str:
    parts = (data_method, training_method, statistics_method) if "spec" in results else (statistics_method,)
    external = (
        "The trained models were applied unchanged to external data, which was screened for copies of the training "
        "images and for their patients. Any thresholds came from the original validation data. "
    )
    return external * bool(results.get("external")) + " ".join(part(results) for part in parts)
