"""The variant, seed and fold that a file's path names, as in `resnet/seed_1/predictions.csv`."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import PurePosixPath

from kneesearch.errors import InputError

START, END = r"(?i)(?<![^\W_])", r"(?![^\W_])"
SEEDS = (r"(?i)seed[ _=.-]?(\d+)", rf"{START}(?:run|rep|repeat|s)[ _=.-]?(\d+){END}")
"""The first of these that any file has counts."""
FOLD = rf"{START}fold[ _=.-]?(\d+){END}"
SPLIT = rf"{START}(test|val|valid|validation|train){END}"
FILLER = rf"{START}(?:predictions?|preds?|probs|results?|outputs?|oof){END}"
LAST_NUMBER = r"(.+)[ _/.-](\d+)"
FIELDS = {"variant": "[^/]+", "seed": "[^/]+?", "fold": "[^/]+?"}


@dataclass(frozen=True)
class RunName:
    variant: str
    seed: str = ""
    fold: str = ""
    split: str = ""


def take(pattern: str, text: str) -> tuple[str, str]:
    """The pattern's group where it matches last, and the text without any match."""
    matches = re.findall(pattern, text)
    return matches[-1] if matches else "", re.sub(pattern, "", text)


def trimmed(text: str) -> list[str]:
    """The parts of a path, without the separators that a removed word has left behind."""
    parts = (re.sub(r"([ _.,-])[ _.,-]+", r"\1", part).strip(" _.,-") for part in text.split("/"))
    return [part for part in parts if part]


def variant_names(texts: list[str]) -> list[str]:
    """Without words such as `predictions`, and without the folders that all files share."""
    whole, short = ([trimmed(text) for text in each] for each in (texts, [re.sub(FILLER, "", t) for t in texts]))
    if not all(short) or len(set(map(tuple, short))) < len(set(map(tuple, whole))):
        short = whole
    shared = set.intersection(*map(set, short))
    own = [[part for part in parts if part not in shared] or parts[-1:] for parts in short]
    return ["/".join(parts) or "model" for parts in own]


def with_bare_seeds(names: list[RunName]) -> list[RunName]:
    """In `cnn_1`, `cnn_2`, `vit_1` and `vit_2` the numbers are seeds. In `resnet_18` and `resnet_50` they are not."""
    matches = [None if name.seed else re.fullmatch(LAST_NUMBER, name.variant) for name in names]
    numbers = defaultdict(set)
    for match in filter(None, matches):
        numbers[match[1]].add(int(match[2]))
    repeated = {stem: own for stem, own in numbers.items() if len(own) > 1}
    if not any(one & other for one, other in combinations(repeated.values(), 2)):
        return names
    used = set.union(*repeated.values())
    if not (min(used) <= 1 and len(used) == max(used) - min(used) + 1) and 42 not in used:
        example = next(match for match in matches if match and match[1] in repeated)
        separator = example.string[example.end(1)]
        raise InputError(
            f"the number in '{example[0]}' could be a seed, or a part of the model's name. If it is a seed, add "
            f'--names "{{variant}}{separator}{{seed}}". If not, add --names "{{variant}}".'
        )
    return [
        replace(name, variant=match[1], seed=match[2]) if match and match[1] in repeated else name
        for name, match in zip(names, matches, strict=True)
    ]


def guess_names(paths: list[str]) -> list[RunName]:
    """For paths with forward slashes and without a suffix."""
    seed_form = next((form for form in SEEDS if any(re.search(form, path) for path in paths)), SEEDS[0])
    splits = [take(SPLIT, path)[0].casefold() for path in paths]
    names = []
    for path, split in zip(paths, splits, strict=True):
        seed, rest = take(seed_form, path)
        fold, rest = take(FOLD, rest)
        if "test" in splits:  # Otherwise such a word is a part of a name, as in `train_longer`.
            names.append(RunName(re.sub(SPLIT, "", rest), seed, fold, split))
        else:
            names.append(RunName(rest, seed, fold))
    variants = variant_names([name.variant for name in names])
    return with_bare_seeds([replace(name, variant=variant) for name, variant in zip(names, variants, strict=True)])


def names_by_pattern(paths: list[str], pattern: str) -> list[RunName]:
    """`pattern` describes the end of each path, as `{variant}_{seed}` does. A `*` stands for any part of one name."""
    fields = re.findall(r"\{(.*?)\}", pattern)
    if "variant" not in fields or not set(fields) <= set(FIELDS) or len(set(fields)) < len(fields):
        raise InputError(
            f"--names '{pattern}' must have {{variant}} once, and may have {{seed}} and {{fold}}, as in "
            '"{variant}_run{seed}"'
        )
    expression = re.escape(re.sub(r"\.(csv|tsv|txt|xlsx)$", "", pattern)).replace(r"\*", "[^/]*")
    for field in fields:
        expression = expression.replace(re.escape(f"{{{field}}}"), f"(?P<{field}>{FIELDS[field]})")
    names = []
    for path in paths:
        if not (match := re.search(f"(?:^|/){expression}$", path)):
            raise InputError(f"--names '{pattern}' does not fit the file '{PurePosixPath(path).name}'")
        names.append(RunName(**match.groupdict()))
    return names
