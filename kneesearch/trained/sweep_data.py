"""Finding a finished sweep's own data again."""

from kneesearch.data.dataset import Dataset, load_dataset
from kneesearch.errors import InputError
from kneesearch.progress import Progress
from kneesearch.trained.catalogue import Finished


def load_sweep_data(sweep: Finished, moved_to: str | None, option: str, progress: Progress) -> Dataset:
    """The very data that the sweep used. `option` is how the user can say where it is now."""
    data = sweep.catalogue.spec.data
    try:
        dataset = load_dataset(data.model_copy(update={"path": moved_to or data.path}), progress)
    except InputError as error:
        raise InputError(f"the sweep's own data is needed, and {option} says where it is: {error}") from None
    if dataset.fingerprint != sweep.catalogue.fingerprint:
        raise InputError(
            f"{moved_to or data.path} does not hold the images, labels and split that the sweep used. "
            f"Name those with {option}."
        )
    return dataset
