"""The flow diagram, from the files that were found to the patients who were analysed."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from kneesearch.report.kinds import EvaluationReport, SweepRecord, SweepReport, TuningReport
from kneesearch.report.lettering import wrapped
from kneesearch.report.methods.data import SETS
from kneesearch.report.plotting import WIDTH, Plot
from kneesearch.words import capitalised, counted

# In inches.
LINE, PADDING, ARROW, BOX, SPACE = 0.17, 0.1, 0.35, 2.7, 0.2
INK = "#566070"


def box(axes: Axes, middle: float, top: float, text: str, width: float = BOX) -> float:
    """Returns its lower edge."""
    height = 2 * PADDING + LINE * len(text.splitlines())
    axes.add_patch(Rectangle((middle - width / 2, top), width, height, facecolor="#f4f6f8", edgecolor=INK))
    axes.text(middle, top + height / 2, text, ha="center", va="center", linespacing=1.35)
    return top + height


def arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": INK, "shrinkA": 0, "shrinkB": 0})


def sized(title: str, images: int, patients: int) -> str:
    return f"{title}\n{counted(images, 'image')} of {counted(patients, 'patient')}"


def sets(report: SweepRecord) -> list[str]:
    """The last is the one that is tested."""
    if report.folds == 1:
        return [
            sized(capitalised(SETS[name]), report.splits[name].images, report.splits[name].patients) for name in SETS
        ]
    sizes = sorted(split.images for split in report.splits.values())
    each = f"{sizes[0]:,}" + (f" to {sizes[-1]:,}" if sizes[0] < sizes[-1] else "")
    return [f"{report.folds} folds of {each} images\nEach is the test set once."]


def flow(report: EvaluationReport | SweepReport | TuningReport) -> Plot:
    figure = Figure((WIDTH, 1))
    axes, audit = figure.add_axes((0, 0, 1, 1)), report.audit
    axes.set_axis_off()
    excluded, middle = sum(audit["exclusions"].values()), WIDTH / 2 - BOX - SPACE
    first_box = box(axes, middle, 0.25, f"Images found\n{counted(audit['kept'] + excluded, 'image')}")
    reasons = [wrapped(f"{reason}: {amount:,}", 60) for reason, amount in audit["exclusions"].items()]
    text = "\n".join([f"Excluded: {counted(excluded, 'image')}", *reasons])
    y = box(axes, WIDTH / 2 + (BOX + SPACE) / 2, first_box, text, 2 * BOX + SPACE)
    arrow(axes, (middle, (first_box + y) / 2), (WIDTH / 2 - BOX / 2, (first_box + y) / 2))
    arrow(axes, (middle, first_box), (middle, y))
    if not isinstance(report, EvaluationReport):
        y = box(
            axes, middle, y, sized("Included", audit["kept"], sum(part.patients for part in report.splits.values()))
        )
        centres = [middle + (BOX + SPACE) * index for index in range(len(sets(report)))]
        axes.plot([middle, middle, centres[-1]], [y, y + ARROW / 2, y + ARROW / 2], color=INK, linewidth=1)
        for middle, text in zip(centres, sets(report), strict=True):
            arrow(axes, (middle, y + ARROW / 2), (middle, y + 1.5 * ARROW))
            bottom = box(axes, middle, y + 1.5 * ARROW, text)
        arrow(axes, (middle, bottom), (middle, y := bottom + ARROW))
    if isinstance(report, TuningReport):
        y = box(axes, middle, y, "Not yet analysed")
    else:
        y = box(axes, middle, y, sized("Analysed", report.test_images, report.test_patients))
    figure.set_figheight(y + PADDING)
    axes.set(xlim=(0, WIDTH), ylim=(y + PADDING, 0))
    caption = "From the images that were found to the patients who were analysed."
    if audit["images_without_patient"]:
        caption += " An image whose patient is unknown counts, with its copies, as one patient."
    return Plot("Flow of the data", caption, figure)
