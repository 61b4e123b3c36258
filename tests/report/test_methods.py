"""The methods text describes every setting that can change a result, and only what was done."""

import re
from functools import cache
from typing import Literal, get_args, get_origin

import pytest
import yaml
from made_up_sweeps import made_up_report

from kneesearch.report.methods import methods
from kneesearch.report.references import REFERENCES, cited_in
from kneesearch.report.terms import TERMS
from kneesearch.spec.data import Data
from kneesearch.spec.families import FAMILIES
from kneesearch.spec.schema import Ablation, Report, Spec, Tune
from kneesearch.spec.settings import Augment, Preprocess, Train

SMALL = {"ablation": {"components": []}, "tune": None, "seeds": [1], "report": {"metric": "qwk"}}
TUNED = {"tune.space": {"train.lr": {"log_uniform": [1e-4, 1e-2]}}}
PAIR = {"ablation.variants": {"one": {}, "two": {"se": False}}, "seeds": [1, 2, 3]}
SECTIONS = {"data": Data, "preprocess": Preprocess, "augment": Augment, "train": Train}
SECTIONS |= {"ablation": Ablation, "tune": Tune, "report": Report}
NO_PART_OF_A_METHOD = {
    *("name", "resources", "tracking", "max_hours"),
    *("data.path", "data.columns", "data.sheets"),  # They say where the images and labels are.
    "train.prior_correction",  # Only the sweeps of version 0.1.0 use it.
    "tune.min_epochs",  # The text gives the epochs after which trials really stopped.
}
OTHER_VALUES = {
    "data.classes": {"low": ["0", "1"], "high": ["2"]},
    "data.patient_pattern": r"(\d+)",
    "data.split": [0.6, 0.2, 0.2],
    "data.folds": 3,
    "data.where": {"READPRJ": 15},
    "data.corrections": "findings.csv",
    "data.find_knees": False,
    "data.knees": "knees.csv",
    "data.right_knee_on": "right",
    "preprocess.plugins": ["own:sharpen"],
    "augment.plugins": ["own:noise"],
    "train.clip_norm": 1.5,
    "train.patience": 4,
    "train.select": "accuracy",
    "model.name": "other",
    "model.weights": "mine.safetensors",
    "model.arguments": {"drop_path_rate": 0.1},
    "model.token_grid": 3,
    "ablation.design": "factorial",
    "ablation.components": ["se"],
    "ablation.variants": {"wide": {"model.width": 512}},
    "ablation.baselines": {"plain": {"model.family": "cnn"}},
    "ablation.ensembles": {"both": ["one", "two"]},
    "ablation.training_shares": [0.5],
    "ablation.hidden_knee_control": True,
    "ablation.same_size_controls": ["two"],
    "tune.space": {"train.lr": {"log_uniform": [1e-4, 1e-1]}},
    "tune.per_seed": False,
    "report.metric": "macro_f1",
    "report.decision_rule": "largest_probability",
    "report.reference": "two",
    "report.contrasts": [["one", "two"]],
    "report.endpoints": ["2"],
    "report.subgroups": ["side"],
    "seeds": [7],
}
"""For the settings whose type does not suggest one."""
NEEDS = {
    "ablation.design": {"ablation.components": ["se"]},
    "ablation.finalists": TUNED | {"ablation.design": "search", "ablation.components": ["se", "bigru", "bilstm"]},
    "ablation.ensembles": PAIR,
    "ablation.same_size_controls": PAIR,
    "max_seeds": {"seeds": "auto"},
    "tune": TUNED,
    "report": PAIR,
}
"""What else a spec must say for a setting, or a section, to have an effect."""


@cache
def cached_text(overrides):
    return " ".join(methods(made_up_report(SMALL, yaml.safe_load(overrides), images=60)).values())


def text_of(overrides):
    return cached_text(yaml.safe_dump(overrides))


def other_value(key, field):
    default = field.default
    if key in OTHER_VALUES:
        return OTHER_VALUES[key]
    if get_origin(field.annotation) is Literal:
        return next(value for value in get_args(field.annotation) if value != default)
    if isinstance(default, bool):
        return not default
    if isinstance(default, tuple):
        return [2 * value for value in default]
    if isinstance(default, int | float):
        return (2 * default or 1) if isinstance(default, int) else (default / 2 or 0.25)
    pytest.fail(f"Give {key} a value in OTHER_VALUES, and describe it in kneesearch/report/methods.")


def every_setting():
    fields = {f"{name}.{key}": field for name, kind in SECTIONS.items() for key, field in kind.model_fields.items()}
    fields |= {key: field for key, field in Spec.model_fields.items() if key not in {*SECTIONS, "model"}}
    for key in fields.keys() - NO_PART_OF_A_METHOD:
        yield key, key, fields[key], NEEDS.get(key, NEEDS.get(key.partition(".")[0], {}))
    for family, options in FAMILIES.items():
        for key, field in options.model_fields.items():
            needs = {"model.family": family} | ({"model.pretrained": True} if key == "name" else {})
            needs |= {"model.head_width": 16} if (family, key) == ("swin_o_nets", "width") else {}
            needs |= {"model.width": 192} if key == "head_width" else {}
            yield f"{family}.{key}", f"model.{key}", field, needs


@pytest.mark.parametrize(
    ("key", "field", "needs"), [pytest.param(*rest, id=name) for name, *rest in sorted(every_setting())]
)
def test_a_setting_that_differs_from_its_default_is_described(key, field, needs):
    text = text_of(needs | {key: other_value(key, field)})
    assert text != text_of(needs)
    assert not re.search(r"\b(model|train|augment|preprocess)\.[a-z]|\(s\)| set to |None|\bnan\b", text)


def test_what_a_variant_or_a_baseline_changes_is_described():
    variants = {"first": {}, "heavy": {"class_weights": True, "weight_averaging": True, "model.width": 512}}
    text = text_of({"ablation.variants": variants, "ablation.baselines": {"plain": {"model.family": "cnn"}}})
    heavy, plain = re.search(r'The variant "heavy" used (.*) The baseline "plain" used (.*?\.) ', text).groups()
    assert all(words in heavy for words in ("class weights", "weight averaging", "a width of 512 channels"))
    assert "a plain convolutional network" in plain and "32, 64, 128 and 256 channels" in plain


def test_the_search_is_described_as_it_ran():
    few, many = (text_of(TUNED | {"tune.trials_per_variant": trials}) for trials in (2, 20))
    assert "we tuned the learning rate (0.0001 to 0.01 on a log scale)" in few
    assert "The first trial used a learning rate of 0.001" in few
    assert "Parzen" not in few and "successive halving" not in few
    assert "Parzen" in many and "This stopped 18 of 20 trials" in many
    assert "No hyperparameter was tuned" in text_of({})


def test_the_origin_of_the_split_is_told():
    report = made_up_report(SMALL, images=60)

    def told(*given):
        return methods(report.model_copy(update={"audit": report.audit | {"given_sets": given}}))["Data"]

    assert "with 70%, 10% and 20% for training" in told()
    assert "We drew the validation set from the training images" in told("test", "train")
    assert "We kept the training set, validation set and test set that came" in told("test", "train", "val")


def test_every_citation_has_its_reference():
    text = text_of(PAIR | TUNED | {"tune.trials_per_variant": 20, "data.folds": 3})
    text += " ".join(" ".join([term.wording, *term.special.values()]) for term in TERMS.values())
    cited = set(re.findall(r"[A-Z]\w+(?: and [A-Z]\w+| et al\.)?, (?:19|20)\d\d", text))
    assert len(cited) > 20 and cited <= set(REFERENCES)
    assert len(cited_in(text)) == len(cited)
