"""The methods paragraph, for a paper."""

from kneesearch.report.kinds import EvaluationReport, SweepReport, TestedReport
from kneesearch.report.numbers import trial_counts
from kneesearch.stats.names import TITLES
from kneesearch.stats.result_types import Results
from kneesearch.tracking.description import Tuning


def statistics_method(results: Results) -> str:
    unit, count = "site" if results.folds_are_sites else "patient", len(results.contrasts)
    text = (
        f"The primary metric was {TITLES[results.metric]}, on {results.test_images:,} test images of "
        f"{results.test_patients:,} patients. Variants were compared by Obuchowski-Rockette-Hillis analysis with "
        f"seeds as readers and a leave-one-{unit}-out jackknife, modified by a floor on the variance between seeds "
        f"and a Satterthwaite term for the {unit}s. "
    )
    if results.method > 1 and any(contrast.seeds in (3, 4) for contrast in results.contrasts):
        text += "With fewer than five seeds, the degrees of freedom were lowered. "
    if results.method > 1 and results.folds > 1:
        text += (
            f"The predictions of {results.folds} folds were pooled, and the variance over {unit}s was corrected for "
            "their shared training data, "
        )
        if results.folds_are_sites:
            text += "by the factor of Nadeau and Bengio (2003). "
        else:
            text += (
                "after Nadeau and Bengio (2003), by a factor from 1.75 for models well above chance to 2.75 near it. "
            )
    if results.hypothesis == "non_inferiority":
        text += (
            f"We tested non-inferiority with a margin of {results.margin:g} at a one-sided alpha of "
            f"{results.alpha / 2:g}, and Holm's method adjusted for {count} contrast(s). "
        )
    else:
        text += (
            f"Holm's method adjusted for {count} contrast(s) at a two-sided alpha of {results.alpha:g}, and two "
            f"one-sided tests assessed equivalence within {results.margin:g}. "
        )
    return text + "All other results are exploratory."


def data_method(report: SweepReport) -> str:
    audit, kind = report.audit, "synthetic knee phantoms" if report.synthetic else "radiographs"
    left_out = "; ".join(f"{reason}, {count:,}" for reason, count in audit["exclusions"].items())
    unit = "group of copies, as patients were not all known" if audit["images_without_patient"] else "patient"
    if report.folds > 1:
        parts = f"{report.folds} cross-validation folds, each with validation data from its own training part"
    else:
        parts = "training, validation and test sets of {:,}, {:,} and {:,} images".format(
            *(report.splits[name].images for name in ("train", "val", "test"))
        )
    return (
        f"We used {audit['kept']:,} {kind} in {len(report.classes)} classes ({', '.join(report.classes)}), "
        f"after screening for copies and unreadable files (left out: {left_out or 'none'}). "
        f"They were partitioned by {'site' if report.folds_are_sites else unit} into {parts}, and resized to a "
        f"width of {report.spec['data']['image_size']} pixels."
    )


def tuning_method(tuning: Tuning | None) -> str:
    if tuning is None:
        return "No hyperparameter was tuned."
    whose = "for the full model" if tuning.shared else "for each variant"
    if tuning.per_seed:
        whose += " and seed"
    search = "a search of our own in Ray Tune" if tuning.own else "TPE with asynchronous successive halving"
    text = f"We tuned {', '.join(tuning.keys)} on validation data only, with {trial_counts(tuning)} trials {whose} "
    if tuning.per_seed:
        return f"{text}({search}). Each search's best model was its seed's run, so the intervals cover luck in tuning."
    return f"{text}({search})."


def training_method(report: SweepReport) -> str:
    spec, versions = report.spec, report.versions
    train, model = spec["train"], spec["model"]
    steps, augmentations = (
        ", ".join(name.replace("_", " ") for name, value in spec[section].items() if value is True) or "none"
        for section in ("preprocess", "augment")
    )
    start = "pretrained" if model.get("pretrained") or model.get("weights") else "random"
    devices = " and ".join(sorted({run.device for run in report.runs if run.device}))
    precisions = " and ".join(sorted({run.precision for run in report.runs if run.precision}))
    sentences = [
        f"Except where a variant or its tuning changed them, the settings were: model {model['family']} from {start} "
        f"weights; preprocessing: {steps}; augmentation: {augmentations}; {train['optimizer']} with a learning rate "
        f"of {train['lr']:g} ({train['schedule']} schedule) and weight decay {train['weight_decay']:g}; "
        f"{train['loss'].replace('_', '-')} loss; batches of {train['batch_size']}; at most {train['epochs']} epochs.",
        tuning_method(report.tuning),
        f"Each of {len(report.variants)} variant(s) was trained with the seeds "
        f"{', '.join(map(str, report.used_seeds))}; the epoch with the best validation {TITLES[report.select]} was "
        "scored once on the test data.",
    ]
    if spec["seeds"] == "auto":
        sentences.append("The number of seeds was chosen on validation data, before any test image was scored.")
    if report.decision_rule:
        sentences.append(
            f"Each run's temperature and decision rule were fitted for {TITLES[report.metric]} on its validation "
            "data, in the same way for all variants."
        )
    sentences.append(
        f"We used kneesearch {versions['kneesearch']} and PyTorch {versions['torch']} on {devices}, and trained in "
        f"{precisions}."
    )
    return " ".join(sentences)


def methods(report: TestedReport) -> str:
    if isinstance(report, SweepReport):
        return f"{data_method(report)} {training_method(report)} {statistics_method(report)}"
    if isinstance(report, EvaluationReport):
        return (
            "The trained models were applied unchanged to external data, which was screened for copies of the "
            "training images and for their patients. Any thresholds came from the original validation data. "
            + statistics_method(report)
        )
    return statistics_method(report)
