"""A run's files, found by their address. Given a run's id, MLflow would load the whole run for each request."""

from pathlib import PurePosixPath
from typing import Any


def artifacts_in(client: Any, artifact_uri: str, folder: str) -> set[str]:
    """The paths, from the run's root, of what lies directly in one of its folders. The root itself is "."."""
    from mlflow.artifacts import list_artifacts

    files = list_artifacts(
        artifact_uri if folder == "." else f"{artifact_uri}/{folder}", tracking_uri=client.tracking_uri
    )
    return {str(PurePosixPath(folder, PurePosixPath(each.path).name)) for each in files}
