"""The report's tables, made once and then written in each format."""

import math
from collections import Counter
from typing import Any

from kneesearch.report.audit_summary import audit_table
from kneesearch.report.numbers import absent, interval, level, number, p_value, score_interval, with_interval
from kneesearch.report.table import Table
from kneesearch.stats.names import PER_CLASS, TITLES, direction

Results = dict[str, Any]
HEADLINE_METRICS = ("accuracy", "macro_f1", "qwk", "auc")


def supported(contrast: dict[str, Any]) -> bool:
    return contrast["verdict"] in ("helps", "hurts") and not contrast["exploratory"]


def pair(contrast: dict[str, Any]) -> list[str]:
    return [contrast["variant"], contrast["reference"]]


def difference(contrast: dict[str, Any]) -> list[str]:
    return [number(contrast["difference"], "+.3f"), interval(contrast, "+.3f")]


def contrasts(results: Results) -> Table:
    rows = results["contrasts"]
    return Table(
        f"Differences in {TITLES[results['metric']]} on the test set, variant minus reference. The intervals allow "
        "for seeds and patients and are not adjusted; the verdicts use Holm's adjusted p."
        + " All verdicts are exploratory."
        * bool(results["exploratory"]),
        ["variant", "reference", "difference", level(results), "p", "Holm p", "verdict"],
        [[*pair(c), *difference(c), p_value(c["p_value"]), p_value(c["p_adjusted"]), c["verdict"]] for c in rows],
        {(row, 2) for row, contrast in enumerate(rows) if supported(contrast)},
    )


def ablation(results: Results) -> Table:
    primary, components, variants = results["metric"], results.get("components", []), results["variants"]
    others = [name for name in HEADLINE_METRICS if name != primary and name in variants[0]["metrics"]]
    marks = {True: "on", False: "off", None: ""}
    return Table(
        f"Test scores: the mean over seeds, and for {TITLES[primary]} its {level(results)} over seeds and patients.",
        ["variant", *components, "seeds", TITLES[primary], *(TITLES[name] for name in others)],
        [
            [
                variant["name"],
                *(marks[variant.get("components", {}).get(name)] for name in components),
                str(len(variant["seeds"])),
                with_interval(variant["metrics"][primary], primary),
                *(number(variant["metrics"][name]["mean"]) for name in others),
            ]
            for variant in variants
        ],
    )


def power(results: Results) -> Table:
    def count(contrast: dict[str, Any], what: str) -> str:
        if absent(contrast["detectable_gap"]):
            return "n/a"
        return f"{needed:,}" if (needed := contrast[f"{what}_needed"]) else f"{what} alone cannot"

    return Table(
        f"The smallest gap that this study would detect four times in five, and what it would take to detect "
        f"{results['margin']:g}: either so many seeds or so many test patients. A rough guide.",
        ["variant", "reference", "detectable gap", "seeds needed", "or patients needed"],
        [
            [*pair(c), number(c["detectable_gap"]), count(c, "seeds"), count(c, "patients")]
            for c in results["contrasts"]
        ],
    )


def papers_method(results: Results) -> Table:
    rows = []
    for contrast in results["contrasts"]:
        test = contrast["paired_t_test"]
        sizes = [number(test["mean"], "+.3f"), number(test["sd"]), number(test["effect_size"], "+.2f")]
        rows.append(
            [*pair(contrast), *sizes, p_value(test["shapiro_p"]), p_value(test["p_value"]), contrast["verdict"]]
        )
    return Table(
        "The SE-Transformer paper's method, for comparison: a paired t-test over seeds, not adjusted. It ignores "
        "which patients are in the test set, and so finds too much. A Shapiro-Wilk p below 0.05 speaks against "
        "normal differences.",
        ["variant", "reference", "mean", "SD", "Cohen's d", "Shapiro-Wilk p", "t-test p", "our verdict"],
        rows,
    )


def all_metrics(results: Results) -> Table:
    return Table(
        f"Every metric on the test set. All but {TITLES[results['metric']]} are exploratory.",
        ["metric", "variant", "mean", "SD over seeds", level(results)],
        [
            [TITLES[name], variant["name"], number(m["mean"]), number(m["sd"]), score_interval(m, name)]
            for name in results["variants"][0]["metrics"]
            for variant in results["variants"]
            for m in [variant["metrics"][name]]
        ],
    )


def other_contrasts(results: Results) -> Table:
    return Table(
        "The same contrasts on the other metrics. Exploratory, and not adjusted.",
        ["metric", "variant", "reference", "difference", level(results), "p"],
        [
            [TITLES[c["metric"]], *pair(c), *difference(c), p_value(c["p_value"])]
            for c in results["exploratory_contrasts"]
        ],
    )


def per_class(results: Results) -> Table:
    return Table(
        "Each class against the rest: means over seeds. Exploratory.",
        ["variant", "class", *(name.upper() if len(name) <= 3 else name for name in PER_CLASS)],
        [
            [variant["name"], label, *(number(metrics[name]["mean"]) for name in PER_CLASS)]
            for variant in results["variants"]
            for label, metrics in variant["per_class"].items()
        ],
    )


def endpoints(results: Results) -> Table:
    names = ("auc", "sensitivity", "specificity")
    return Table(
        f"Clinical endpoints, with {level(results)}. Each run's threshold maximises sensitivity plus specificity on "
        "its validation data; without such data there is none. Exploratory.",
        ["endpoint", "variant", "AUC", *names[1:]],
        [
            [
                endpoint,
                variant["name"],
                *(with_interval(m[name], name) if name in m else "n/a" for name in names),
            ]
            for endpoint in results["variants"][0]["endpoints"]
            for variant in results["variants"]
            for m in [variant["endpoints"][endpoint]]
        ],
    )


def subgroups(results: Results) -> Table:
    return Table(
        f"By subgroup, with {level(results)}. Exploratory.",
        ["subgroup", "images", "patients", "variant", TITLES[results["metric"]]],
        [
            [
                f"{group['column']}: {group['value']}",
                str(group["images"]),
                str(group["patients"]),
                name,
                with_interval(m, results["metric"]),
            ]
            for group in results["subgroups"]
            for name, m in group["variants"].items()
        ],
    )


def subgroup_contrasts(results: Results) -> Table:
    return Table(
        "The contrasts within each subgroup. Exploratory, and not adjusted.",
        ["subgroup", "variant", "reference", "difference", level(results)],
        [
            [f"{g['column']}: {g['value']}", *pair(c), *difference(c)]
            for g in results["subgroups"]
            for c in g["contrasts"]
        ],
    )


def costs(results: Results) -> Table:
    columns = {
        "parameters": ("parameters", 1, ",.0f"),
        "GFLOP an image": ("flops", 1e-9, ".3f"),
        "peak memory (MB)": ("peak_mb", 1, ",.0f"),
        "training (s)": ("train_seconds", 1, ",.1f"),
        "latency (ms)": ("latency_ms", 1, ".1f"),
    }
    return Table(
        "Cost of one run. Memory counts the tensors of one training step; latency is for one image. Times were "
        "taken on the workers, while other slots were busy.",
        ["variant", *columns],
        [
            [
                v["name"],
                *(number(v["costs"].get(key, math.nan) * unit, form) for key, unit, form in columns.values()),
            ]
            for v in results["variants"]
        ],
    )


def tuning(results: Results) -> Table:
    def settings(params: dict[str, Any]) -> str:
        return ", ".join(
            f"{key} = {value:.3g}" if isinstance(value, float) else f"{key} = {value}" for key, value in params.items()
        )

    rows, select = [], results["spec"]["train"]["select"] or results["metric"]
    sign = direction(select)
    for variant in results["variants"]:
        for fold, chosen in enumerate(variant["chosen"] if variant.get("tuned_as") else []):
            owner = variant["tuned_as"]
            own = [t for t in results["trials"] if (t["variant"], t["fold"]) == (owner, fold)]
            states = Counter(t["state"] for t in own)
            trials = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
            scores = [t["score"] for t in own if t["state"] == "complete"]
            best = number(sign * max(sign * score for score in scores)) if scores else ""
            name = variant["name"] + f", fold {fold}" * (results["folds"] > 1)
            rows.append(
                [name, trials if owner == variant["name"] else f"those of {owner}", best, settings(chosen or {})]
            )
    caption = "Tuning, on validation data only. The best of several trials is too high as an estimate."
    return Table(caption, ["variant", "trials", f"best {TITLES[select]}", "chosen settings"], rows)


def splits(results: Results) -> Table:
    order = sorted(results["splits"], key=lambda name: ({"train": 0, "val": 1}.get(name, 2), len(name), name))
    return Table(
        "The split, with the images of each class.",
        ["split", "images", "patients", *results["classes"]],
        [
            [name, *(f"{n:,}" for n in (s["images"], s["patients"], *s["classes"]))]
            for name in order
            for s in [results["splits"][name]]
        ],
    )


def tuning_tables(results: Results) -> dict[str, Table]:
    """Those of a sweep that has no finished run."""
    tables = {"tuning": tuning(results), "splits": splits(results), "audit": audit_table(results["audit"])}
    return {name: table for name, table in tables.items() if table.rows}


def make_tables(results: Results) -> dict[str, Table]:
    """The tables that have rows, by file name."""
    makers = [contrasts, ablation, power, papers_method, all_metrics, other_contrasts, per_class, endpoints]
    makers += [subgroups, subgroup_contrasts, *([costs, tuning, splits] if "spec" in results else [])]
    tables = {make.__name__: make(results) for make in makers}
    if "audit" in results:
        tables["audit"] = audit_table(results["audit"])
    return {name: table for name, table in tables.items() if table.rows}
