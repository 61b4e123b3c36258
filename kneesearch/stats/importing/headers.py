"""Which column of a user's table holds what."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from kneesearch.errors import InputError, some, suggest
from kneesearch.storage.tables import header_key

SPELLINGS = {
    "image": "image imageid filename file imagename imagefile imagepath filepath path img imgname imgpath imgid "
    "fname kneeid sampleid sample caseid case id name",
    "label": "label labels ytrue ytest true truelabel trueclass truegrade truth groundtruth gt actual actuallabel "
    "target targets klgrade kl grade class y",
    "prediction": "prediction predictions predicted ypred pred preds predictedlabel predictedclass predictedgrade "
    "predlabel predclass predgrade yhat",
    "patient": "patient patientid patientno patientnumber subject subjectid participant participantid pid mrn",
    "side": "side laterality",
    "variant": "variant model modelname method architecture arch",
    "seed": "seed randomseed randomstate run runid repeat repetition",
    "fold": "fold cvfold kfold",
    "split": "split",
    "probability": "probability prob proba yprob yproba yscore predprob predproba",
}
"""For each role, the headers that may mean it. `probability` is that of the second of two classes."""
VAGUE = frozenset({"id", "name", "case", "sample", "grade", "kl", "class", "y", "run", "runid", "method"})
"""These count only where the table has no better header for their role."""
OF_A_CLASS = (
    r"(?i)p_(?!val(?:ue)?$)(.+)",
    r"(?i)(?:y[ _]?|pred[ _]?)?(?:probability|probs?|proba)(?:[ _.:(-]+|(?=\d))"
    r"(?:of[ _])?(?:class[ _]?(?=\d))?(.+?)\)?",
    r"(?i)(?:p|score)(?:[ _.:(-]+|(?=\d))(?!val(?:ue)?$)(.+?)\)?",
)
"""The headers of class probabilities, such as `p_2`, `prob_Mild` and `P(2)`. The first form that a table has counts."""
NUMBERS = "|".join(f"(?:{form.removeprefix('(?i)')})$" for form in OF_A_CLASS)
EXPECTED = (
    "a column for the image (such as filename), one for its true class (such as y_true), and either the predicted "
    "class (such as y_pred) or a probability for each class (such as prob_0, prob_1)"
)


@dataclass(frozen=True)
class Headers:
    roles: dict[str, str]
    """The header for each role that the table has."""
    classes: dict[str, str]
    """The header of each class's probability, in the table's order."""


def check_named(named: Mapping[str, str]) -> dict[str, str]:
    """The columns that the user named, by role."""
    for role in named:
        if header_key(role) not in SPELLINGS:
            raise InputError(f"--column: '{role}' is not a kind of column. {suggest(role, SPELLINGS)}")
    return {header_key(role): header for role, header in named.items()}


def class_headers(headers: Iterable[str]) -> dict[str, str]:
    headers = list(headers)
    forms = [{match[1]: name for name in headers if (match := re.fullmatch(form, name))} for form in OF_A_CLASS]
    return next((form for form in forms if len(form) > 1), next(filter(None, forms), {}))


def candidates(role: str, headers: Iterable[str], named: Mapping[str, str]) -> list[str]:
    """The headers that may have this role, the likeliest first."""
    by_key = {header_key(header): header for header in headers}
    if role in named and header_key(named[role]) in by_key:
        return [by_key[header_key(named[role])]]
    taken = {header_key(header) for header in named.values()}
    keys = [key for key in SPELLINGS[role].split() if key in by_key and key not in taken]
    if role in keys:
        return [by_key[role]]
    return [by_key[key] for key in [key for key in keys if key not in VAGUE] or keys]


def is_header(row: list[str], named: Mapping[str, str]) -> bool:
    """Whether a row names true classes and predictions."""
    answers = candidates("prediction", row, named) or candidates("probability", row, named) or class_headers(row)
    return bool(answers and candidates("label", row, named))


def find_headers(headers: list[str], named: Mapping[str, str], subgroups: Iterable[str]) -> Headers:
    """A column that was asked for as a subgroup, such as `grade`, has a role only if no other column can."""
    keys = [header_key(header) for header in headers]
    known = {key for spellings in SPELLINGS.values() for key in spellings.split()}
    if doubled := [header for header, key in zip(headers, keys, strict=True) if key in known and keys.count(key) > 1]:
        raise InputError(f"the column '{doubled[0]}' appears twice")
    groups, roles = {header_key(name) for name in subgroups}, {}
    for role in SPELLINGS:
        matching = candidates(role, headers, named)
        matching = [header for header in matching if header_key(header) not in groups] or matching
        if len(matching) > 1 and role not in ("image", "side"):  # For these, any will do.
            raise InputError(
                f"the {role} could be in the column '{matching[0]}' or in '{matching[1]}'. Choose one, as in "
                f"--column {role}={matching[0]}"
            )
        if matching:
            roles[role] = matching[0]
    if "image" not in roles and "patient" in roles:  # One image for each patient, or for each of their sides.
        roles["image"] = roles["patient"]
    classes = class_headers(header for header in headers if header not in roles.values())
    has_answer = "prediction" in roles or "probability" in roles or classes
    for role, is_there in (("image", "image" in roles), ("label", "label" in roles), ("prediction", has_answer)):
        if not is_there:
            raise InputError(
                f"found no column for the {role} among {some(headers, 12)}. The table needs {EXPECTED}. If the column "
                f"has another name, give it with --column {role}=NAME"
            )
    return Headers(roles, classes)
