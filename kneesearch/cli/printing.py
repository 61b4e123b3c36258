"""What the commands print."""

import webbrowser
from typing import TYPE_CHECKING

from kneesearch.cli.terminal import show_table
from kneesearch.progress import duration
from kneesearch.report import tables
from kneesearch.report.numbers import number
from kneesearch.report.table import Table

if TYPE_CHECKING:
    from kneesearch.planning.plan import Plan
    from kneesearch.sweeps.estimate import Estimate
    from kneesearch.trained.retraining import Retrained


def show_plan(plan: "Plan", cost: "Estimate") -> None:
    design = plan.design
    rows = []
    for name, variant in design.variants.items():
        on = [component for component, is_on in design.switched(variant.settings).items() if is_on]
        study = next(iter(plan.studies_of(name, 0)), None)
        tuned = "" if not study else ", ".join(study.space) if study.owner == name else f"as {study.owner}"
        rows.append(
            [
                name,
                variant.settings.model["family"],
                "searched" if variant.finalist is not None else ", ".join(on),
                tuned,
            ]
        )
    rows += [[name, "ensemble", ", ".join(members), ""] for name, members in design.ensembles.items()]
    show_table(Table(f"{len(rows)} variants", ["variant", "family", "components on", "tuned"], rows))
    print(f"Contrasts: {'; '.join(f'{c.variant} against {c.reference}' for c in design.contrasts) or 'none'}")
    print(f"{cost.trials} trials and {cost.runs} runs ({cost.runs_done} done), on {cost.slots} slot(s)")
    print(f"Estimated time: {duration(cost.seconds)}")
    print(f"Estimated disk: {cost.folder_bytes / 1e6:,.0f} MB of weights, {cost.cache_bytes / 1e6:,.0f} MB of images")


def show_retrained(found: "Retrained") -> None:
    names = [name for name in found.recorded if name.partition("_")[2] in tables.HEADLINE_METRICS]
    rows = [[name, number(found.recorded[name], ".4f"), number(found.metrics[name], ".4f")] for name in names]
    show_table(Table("The run, as recorded and now.", ["metric", "recorded", "now"], rows))
    print(f"The test probabilities differ by at most {found.difference:.2g}.")
    if found.restored:
        print("The sweep had lost this run's weights, and has them again.")


def show_links(links: dict[str, str], browser: bool) -> None:
    for title, link in links.items():
        print(f"{title}:\n  {link}", flush=True)
    if browser:
        webbrowser.open(next(iter(links.values())))
