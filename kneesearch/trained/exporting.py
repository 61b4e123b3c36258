"""`export`: a model for use elsewhere, as an MLflow model and as ONNX."""

import shutil
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

from kneesearch.data.knees import network
from kneesearch.errors import InputError
from kneesearch.spec import plugins
from kneesearch.tracking.reading import find_sweep
from kneesearch.tracking.stores import Store, quiet_mlflow
from kneesearch.trained.model import KNEE_COLUMNS, WARNING_COLUMNS, Model

MLFLOW, ONNX = "mlflow", "model.onnx"
NEEDS = (
    *("mlflow", "torch", "torchvision", "timm", "safetensors", "numpy", "pandas", "scipy", "scikit-learn", "pydantic"),
    *("opencv-python-headless", "pillow", "pydicom", "pylibjpeg", "pylibjpeg-libjpeg", "pylibjpeg-openjpeg"),
    *("charset-normalizer", "filelock", "onnxruntime", "platformdirs", "pyyaml", "rich"),
)


def write_mlflow_model(model: Model, path: Path) -> None:
    """It carries kneesearch's code, its knee detector and any plug-in's code, which no package index has."""
    from mlflow.models import ModelSignature
    from mlflow.pyfunc import save_model
    from mlflow.types import ColSpec, Schema

    answers = [ColSpec("string", "prediction"), *(ColSpec("float", f"p_{name}") for name in model.classes)]
    if model.likeness:
        answers += [ColSpec("string", name) for name in WARNING_COLUMNS]
    if model.framing:
        kinds = {int: "long", float: "double", object: "string"}
        answers += [ColSpec(kinds[kind], name) for name, kind in KNEE_COLUMNS.items()]
    inputs = [ColSpec("binary", "image"), ColSpec("string", "side", required=False)]
    own = [name for member in model.members for name in member.settings.plug_ins()]
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        model.save(bundle := Path(scratch) / "model")
        code = plugins.copy_code([package := Path(__file__).parents[1], *plugins.sources(own)], Path(scratch))
        shutil.copyfile(network.WEIGHTS, code[0] / network.WEIGHTS.relative_to(package))
        save_model(
            str(path),
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts={"model": str(bundle)},
            code_paths=list(map(str, code)),
            signature=ModelSignature(Schema(inputs), Schema(answers)),
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in NEEDS],
            metadata={"classes": model.classes, "variant": model.variant},
        )


def export(model: Model, out: Path, with_onnx: bool) -> None:
    """`out` gets both or neither."""
    if taken := [name for name in (MLFLOW, ONNX) if (out / name).exists()]:
        raise InputError(f"--out: {out / taken[0]} exists already. Remove it, or name another folder.")
    with tempfile.TemporaryDirectory() as scratch:
        for member in model.members:
            model.network(member)
        if with_onnx:
            from kneesearch.trained.onnx_model import write_onnx

            write_onnx(model, Path(scratch) / ONNX)
        with quiet_mlflow():
            write_mlflow_model(model, Path(scratch) / MLFLOW)
        try:
            out.mkdir(parents=True, exist_ok=True)
            for made in Path(scratch).iterdir():
                shutil.move(made, out)
        except OSError as error:
            raise InputError(f"--out {out}: cannot be written ({error.strerror})") from None


def register(folder: Path, name: str, store: Store) -> str:
    """Log an exported MLflow model to its sweep's run, as the next version of a registered model. Returns its URI."""
    with store.opened() as client:
        run = find_sweep(client, store).info
        if name not in {each.name for each in client.search_registered_models()}:
            client.create_registered_model(name)
        place = f"models/{len(client.list_artifacts(run.run_id, 'models')) + 1}"
        client.log_artifacts(run.run_id, str(folder / MLFLOW), place)
        made = client.create_model_version(name, f"runs:/{run.run_id}/{place}", run.run_id)
    return f"models:/{name}/{made.version}"
