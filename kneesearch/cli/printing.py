"""What the commands print."""

import webbrowser
from typing import TYPE_CHECKING

from kneesearch.cli.terminal import say, show_table
from kneesearch.progress import duration
from kneesearch.report import tables
from kneesearch.report.numbers import number
from kneesearch.report.table import Table
from kneesearch.words import counted

if TYPE_CHECKING:
    from kneesearch.planning.plan import Plan
    from kneesearch.sweeps.doctor import Findings
    from kneesearch.sweeps.estimate import Estimate
    from kneesearch.trained.retraining import Retrained


def show_design(plan: "Plan", look: int = 1) -> None:
    """The variants and contrasts, and how precise the answer will be."""
    from kneesearch.planning.forecast import cautions, precision_sentences
    from kneesearch.planning.sizing import parameter_count

    design, rows = plan.design, []
    for name, variant in design.variants.items():
        on = [component for component, is_on in design.switched(variant.settings).items() if is_on]
        study = next(iter(plan.studies_of(name, 0)), None)
        tuned = "" if not study else ", ".join(study.space) if study.owner == name else f"as {study.owner}"
        parameters = parameter_count(variant.settings, len(plan.dataset.classes), plan.dataset.image_size)
        components = "searched" if variant.finalist is not None else ", ".join(on)
        rows.append([name, variant.settings.model["family"], components, f"{parameters:,}", tuned])
    rows += [[name, "ensemble", ", ".join(members), "", ""] for name, members in design.ensembles.items()]
    header = ["variant", "family", "components on", "parameters", "tuned"]
    show_table(Table(counted(len(rows), "variant"), header, rows))
    say(f"Contrasts: {'; '.join(f'{c.variant} against {c.reference}' for c in design.contrasts) or 'none'}")
    for sentence in (*precision_sentences(plan), *cautions(plan, look)):
        say(sentence)


def show_plan(plan: "Plan", cost: "Estimate", look: int) -> None:
    show_design(plan, look)
    work = f"{counted(cost.trials, 'trial')} and {counted(cost.runs, 'run')} ({cost.runs_done} done)"
    print(f"{work}, with {counted(cost.slots, 'training')} at a time")
    print(f"Estimated time: {duration(cost.seconds)}")
    print(f"Estimated disk: {cost.folder_bytes / 1e6:,.0f} MB of weights, {cost.cache_bytes / 1e6:,.0f} MB of images")
    if not plan.seeds_are_final:
        print(f"That is for {len(plan.seeds)} seeds. The sweep may add more, up to {plan.spec.max_seeds}.")


def show_retrained(retrained: "Retrained") -> None:
    names = [name for name in retrained.recorded if name.partition("_")[2] in tables.HEADLINE_METRICS]
    rows = [[name, number(retrained.recorded[name], ".4f"), number(retrained.metrics[name], ".4f")] for name in names]
    show_table(Table("The run, as recorded and now.", ["metric", "recorded", "now"], rows))
    print(f"The test probabilities differ by at most {retrained.difference:.2g}.")
    if retrained.restored:
        print("The sweep had lost this run's weights, and has them again.")


def show_findings(findings: "Findings") -> bool:
    """Returns whether there was no problem among them."""
    levels = set()
    for finding in findings:
        say(f"{finding.level.upper():8} {finding.text}")
        levels.add(finding.level)
    problems = "problem" in levels
    say("\nPlease mend each PROBLEM above first." if problems else "\nThis machine can run a sweep.")
    return not problems


def show_links(links: dict[str, str], browser: bool) -> None:
    for title, link in links.items():
        print(f"{title}:\n  {link}", flush=True)
    print("If a view loses its columns after Reload or Back, open its link again.", flush=True)
    if browser:
        webbrowser.open(next(iter(links.values())))
