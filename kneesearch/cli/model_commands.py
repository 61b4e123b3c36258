"""The commands that use a finished sweep's models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from kneesearch.cli.app import Folder, app
from kneesearch.errors import InputError
from kneesearch.words import counted

Images = Annotated[list[str], Argument(help="Image files, folders, zips or s3:// prefixes.")]
Variant = Annotated[str | None, Option(help="[default: the best on validation data]")]
Seed = Annotated[int | None, Option(help="[default: the mean over all seeds]")]
Knees = Annotated[Path | None, Option(help="A file that gives the knees' positions, as `audit --knees` writes it.")]
FindKnees = Annotated[bool, Option(help="Find and crop the knees. Switch this off if you have cropped the images.")]


def say_which(variant: str, runs: int) -> None:
    print(f"Model: {variant}, " + ("one run" if runs == 1 else f"the mean of {runs} runs"), flush=True)


@app.command()
def predict(
    folder: Folder,
    images: Images,
    variant: Variant = None,
    seed: Seed = None,
    out: Annotated[Path, Option(help="The CSV file to write.")] = Path("predicted.csv"),
    knees: Knees = None,
    find_knees: FindKnees = True,
) -> None:
    """Write class probabilities for each knee of new images."""
    from kneesearch.progress import Progress
    from kneesearch.storage.tables import write_csv
    from kneesearch.trained.applying import NewImages, check_table_path, predict_files, show_unlike_images
    from kneesearch.trained.model import load_model
    from kneesearch.trained.screening import Screening

    check_table_path(out)
    model = load_model(folder, variant, seed, find_knees=find_knees)
    say_which(model.variant, len(model.members))
    with Progress() as progress:
        table = predict_files(model, NewImages(model, images, knees, progress), screening := Screening())
    write_csv(table, out)
    counts = table.prediction.value_counts().reindex(model.classes, fill_value=0)
    print(f"Wrote {out}: {', '.join(f'{count:,} predicted as {name}' for name, count in counts.items())}")
    if errors := table.error.notna().sum():
        print(f"There is no answer for {counted(errors, 'image')}. The column 'error' says why.")
    if caution := show_unlike_images(model, screening, out):
        print(caution)


@app.command()
def explain(
    folder: Folder,
    images: Images,
    variant: Variant = None,
    seed: Seed = None,
    label: Annotated[str | None, Option("--class", help="[default: the predicted class]")] = None,
    out: Annotated[Path, Option(help="The folder to write into.")] = Path("explained"),
    whole_film: Annotated[bool, Option("--whole-film", help="Draw on the whole film, and not on each crop.")] = False,
    knees: Knees = None,
    find_knees: FindKnees = True,
) -> None:
    """Write a Grad-CAM overlay for each knee."""
    from kneesearch.progress import Progress
    from kneesearch.trained.applying import NewImages
    from kneesearch.trained.explaining import UNLIKE_MARK, explain_files
    from kneesearch.trained.model import load_model

    model = load_model(folder, variant, seed, find_knees=find_knees)
    say_which(model.variant, len(model.members))
    with Progress() as progress:
        written = explain_files(model, NewImages(model, images, knees, progress), label, whole_film, out)
    print(f"Wrote {counted(len(written), 'picture')} into {out}")
    if marked := sum(f".{UNLIKE_MARK}." in path.name for path in written):
        print(
            f"Warning: '{UNLIKE_MARK}' is in the name of {counted(marked, 'picture')}. There the knee, or the set as "
            "a whole, is unlike the training images, so the model may be wrong."
        )


@app.command()
def export(
    folder: Folder,
    variant: Variant = None,
    seed: Seed = None,
    out: Annotated[Path, Option(help="The folder to write into.")] = Path("exported"),
    onnx: Annotated[bool, Option(help="Write ONNX as well as the MLflow model.")] = True,
    register: Annotated[str | None, Option(metavar="NAME", help="Register it in the sweep's MLflow.")] = None,
) -> None:
    """Write a model as an MLflow model and as ONNX."""
    from kneesearch.storage.s3 import is_s3
    from kneesearch.tracking.mending import mended_store
    from kneesearch.trained import exporting
    from kneesearch.trained.model import load_model

    model, store = load_model(folder, variant, seed), mended_store(folder) if register else None
    if store and is_s3(folder) and not store.uri:
        raise InputError("--register: a sweep on S3 needs an MLflow server for that")
    say_which(model.variant, len(model.members))
    if onnx:
        print("Tracing for ONNX takes up to a minute or two for each run.", flush=True)
    exporting.export(model, out, onnx)
    print(f"MLflow model: {out / exporting.MLFLOW}" + f"\nONNX: {out / exporting.ONNX}" * onnx)
    if store and register:
        print(f"Registered: {exporting.register(out, register, store)} in {store.address}")


@app.command()
def retrain(
    folder: Folder,
    variant: Annotated[str, Option()],
    seed: Annotated[int, Option()],
    fold: int = 0,
    data: Annotated[str | None, Option(help="The sweep's own data, if it has moved.")] = None,
    out: Annotated[Path | None, Option(help="Keep the new weights and record in this folder.")] = None,
) -> None:
    """Train one run again from its record, without Ray, and compare the results."""
    from kneesearch.cli import printing
    from kneesearch.progress import Progress
    from kneesearch.trained import retraining
    from kneesearch.trained.catalogue import Finished

    with Progress() as progress:
        retrained = retraining.retrain(Finished.at(folder), variant, seed, fold, data, out, progress)
    printing.show_retrained(retrained)
    if retrained.agreement == "close":
        print("The new run is not identical. That is normal on a GPU or on another processor.")
    if retrained.agreement == "different":
        print(
            f"The validation score differs by more than {retrained.tolerance:.3f}, which is more than two seeds "
            "usually differ. Check whether the versions of your libraries or your plug-ins have changed."
        )
    if retrained.restored and retrained.agreement == "close":
        print("The restored weights are the new ones, so their answers will differ a little from those in the report.")
    if retrained.lost and not retrained.restored:
        print("Files of this run are missing. They were not replaced, because the new ones do not match the others.")
