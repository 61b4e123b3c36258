"""The code of an exported MLflow model. MLflow copies this file and runs it, so nothing is unpickled."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from kneesearch.trained.model import Model


class Served(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = Model.saved_in(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """It takes files' contents and never paths, which would let a caller read the server's disk."""
        sides = list(model_input["side"].fillna("")) if "side" in model_input else None
        return self.model.predict([bytes(content) for content in model_input["image"]], sides)


set_model(Served())
