"""All that a report says, in its order. Every format is written from this."""

from dataclasses import dataclass, field

from kneesearch.report.drawing import Drawing
from kneesearch.report.kinds import Case, Report, SweepReport, TuningReport
from kneesearch.report.limits import limits
from kneesearch.report.methods import methods
from kneesearch.report.methods.statistics import tested_on
from kneesearch.report.prose import warnings
from kneesearch.report.references import cited_in
from kneesearch.report.table import Table
from kneesearch.report.tables import CONTRAST_TABLES, make_tables
from kneesearch.report.verdicts import VerdictGroup, advice, summary, verdict_groups
from kneesearch.words import counted

SECTIONS = {
    "Ablation table": ["ablation", *CONTRAST_TABLES, "controls", "missing_runs"],
    "What the model sees": ["side_by_side"],
    "More statistics": ["power", "papers_method", "all_metrics", "other_contrasts"],
    "Classes": ["roc_and_calibration", "per_class", "endpoints", "confusion"],
    "Subgroups": ["subgroups", "subgroup_contrasts"],
    "Learning and cost": ["learning_curves", "cost_against_score", "costs"],
    "Size of the training set": ["score_against_share", "training_shares"],
    "Tuning": ["tuning_settings", "tuning_history", "tuned_settings", "recommended_settings", "tuning"],
    "Data": ["flow", "splits", "audit"],
}
"""The figures and tables of each, by their file names."""
TUNING_SECTIONS = {"Tuning": SECTIONS["Tuning"], "Missing runs": ["missing_runs"], "Data": SECTIONS["Data"]}
FOR_THE_AUTHORS = (
    "Reporting guidelines such as CLAIM 2024 and TRIPOD+AI also ask for facts that only you know. Please add where and "
    "when the images were taken, who was eligible, the patients' age and sex, the imaging protocol, who graded the "
    "images and how well they agreed, how the data was de-identified, the ethical approval, and any external test."
)


@dataclass(frozen=True)
class Section:
    title: str
    figures: dict[str, Drawing]
    tables: dict[str, Table]


@dataclass(frozen=True)
class Contents:
    report: Report
    subtitle: str
    summary: str
    forests: dict[str, Drawing]
    warnings: list[str]
    sections: list[Section]
    labels: dict[str, str]
    """For each figure and table, by its file name: "Figure 1", "Table 2" and so on."""
    cases: list[Case]
    verdicts: list[VerdictGroup] = field(default_factory=list)
    advice: str = ""
    limits: list[str] = field(default_factory=list)
    methods: dict[str, str] = field(default_factory=dict)
    for_the_authors: str = FOR_THE_AUTHORS

    @property
    def references(self) -> list[str]:
        return cited_in(" ".join(self.methods.values()))

    @property
    def tables(self) -> dict[str, Table]:
        return {name: table for section in self.sections for name, table in section.tables.items()}

    @property
    def about_cases(self) -> str:
        return (
            f"These are test images as one model saw them ({self.cases[0].run}). For each class, they are its most "
            "confident correct answers and its worst errors. If there is a second picture, it is a Grad-CAM map: "
            "bright areas raised the probability of the most probable class."
        )


def subtitle(report: Report) -> str:
    variants = counted(len(report.variants), "variant")
    if isinstance(report, TuningReport):
        return f"{variants}, {counted(len(report.trials), 'tuning trial')}" if report.trials else variants
    if isinstance(report, SweepReport) and report.without_runs:
        variants = f"{len(report.variants)} of {len(report.described)} variants"
    text = f"{variants}, scored on {tested_on(report)}"
    if report.folds_are_sites:
        text += f", leaving out each of {report.folds} sites in turn"
    elif report.folds > 1:
        text += f", by {report.folds}-fold cross-validation"
    return f"Unfinished sweep: {text}" if isinstance(report, SweepReport) and report.is_unfinished else text


def contents_of(report: Report, figures: dict[str, Drawing], cases: list[Case]) -> Contents:
    tables, forests = make_tables(report), {name: figures[name] for name in figures if name.startswith("forest")}
    sections = [
        Section(title, {n: figures[n] for n in names if n in figures}, {n: tables[n] for n in names if n in tables})
        for title, names in (TUNING_SECTIONS if isinstance(report, TuningReport) else SECTIONS).items()
    ]
    sections = [section for section in sections if section.figures or section.tables]
    labels: dict[str, str] = {}
    for word, names in (
        ("Figure", [*forests, *(name for section in sections for name in section.figures)]),
        ("Table", [name for section in sections for name in section.tables]),
    ):
        labels |= {name: f"{word} {index}" for index, name in enumerate(names, 1)}
    cautions = warnings(report)
    if isinstance(report, TuningReport):
        state = report.notes[0]
        cautions.remove(state)
        return Contents(report, subtitle(report), state, {}, cautions, sections, labels, [])
    return Contents(
        report,
        subtitle(report),
        summary(report),
        forests,
        cautions,
        sections,
        labels,
        cases,
        verdict_groups(report),
        advice(report),
        limits(report),
        methods(report),
    )
