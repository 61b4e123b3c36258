"""The methods: how whole films were cropped, and the controls that see no knee."""

from typing import Any

from kneesearch.data.shortcuts import TREES
from kneesearch.report.audit_summary import has_rows_for_knees
from kneesearch.report.kinds import EvaluationReport, SweepReport
from kneesearch.spec.data import Data
from kneesearch.spec.designs import HIDDEN_KNEE, main_variant
from kneesearch.spec.settings import Preprocess
from kneesearch.words import counted, listed, sentences


def idle_steps(report: SweepReport) -> tuple[str, ...]:
    """The keys that are on by default, but do nothing to images that are crops already."""
    steps, usual = report.spec["preprocess"], Preprocess()
    keys = "crop_knee", "field_of_view", "standard_proportions"
    unchanged = [key for key in keys if steps.get(key) == getattr(usual, key)]
    return () if "cropped" in report.audit else tuple(f"preprocess.{key}" for key in unchanged)


def found_knees(audit: dict[str, Any]) -> str:
    if not (cropped := audit.get("cropped")):
        return ""
    pairs, corrected = cropped["cases_of_two_knees"], cropped["corrected_films"]
    return sentences(
        f"The knee detector of kneesearch, a small convolutional network, located {counted(cropped['knees'], 'knee')} "
        f"in {counted(cropped['films'], 'radiograph')}.",
        f"Its positions were replaced by corrected ones in {counted(corrected, 'radiograph')}." if corrected else "",
        "Where the two knees of a radiograph had separate labels, each was counted as one image."
        if has_rows_for_knees(audit)
        else "",
        f"In {counted(pairs, 'radiograph')}, two knees shared one label. Such a radiograph was one case, and its "
        "probabilities were the mean of its two knees."
        if pairs
        else "",
    )


def knee_search(report: SweepReport) -> str:
    data = Data.model_validate(report.spec["data"])
    searches = {
        None: "",
        True: "Every image was searched for knees, even if it was already cropped.",
        False: "The images were used as they were, without a search for the knee.",
    }
    return sentences(
        searches[data.find_knees],
        found_knees(report.audit),
        "The positions and sides of the knees were read from a file where it gave them." if data.knees else "",
        f"In radiographs of both knees, the patient's right knee was taken to be on the {data.right_knee_on} of the "
        "picture."
        if data.right_knee_on
        else "",
    )


def hidden_knee_control(report: SweepReport) -> str:
    asked, names = report.spec["ablation"].get("hidden_knee_control"), [each.name for each in report.described]
    if not (asked or HIDDEN_KNEE in names):
        return "" if asked is None else "We trained no control with the knee hidden."
    return (
        f'The control "{HIDDEN_KNEE}" was trained like "{main_variant(report.spec["report"]["reference"], names)}", '
        "but on the uncropped radiographs with each knee covered by a black square."
    )


def control_comparisons(report: EvaluationReport | SweepReport) -> str:
    controls = report.controls
    return sentences(
        f"The screening found that the class could be predicted from {listed(s.name for s in controls.shortcuts)}. For "
        f"each such shortcut, we trained a random forest of {TREES} trees (Breiman, 2001) on this information only, "
        "with the same splits, seeds and kind of decision rule as the variants."
        if controls.shortcuts
        else "",
        "Each variant was compared with each control that sees no knee by the same test as above, with a separate "
        "Holm correction for each control.",
        "The chance level of a model was estimated by permuting the test labels." if controls.main else "",
    )
