"""The shape that all built-in models share."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from kneesearch.storage.files import derive_seed


class FittedHead(nn.Module):
    """A head that is fitted to the trained backbone's vectors in one step, and not by gradient descent."""

    def fit(
        self,
        train: tuple[Tensor, Tensor],
        validation: tuple[Tensor, Tensor],
        num_classes: int,
        generator: torch.Generator,
    ) -> None:
        """Each pair holds embeddings and their labels."""
        raise NotImplementedError

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Take the tensors that `state_dict` gave after fitting."""
        raise NotImplementedError


class Classifier(nn.Module):
    """A model in three steps: image to feature map, map to vector, vector to logits.

    Grad-CAM reads the map and a fitted head the vector. Subclass this to get Grad-CAM for a model of your own.
    """

    matrix_bound = False
    """Whether large matrix products take most of its time. Only then is bfloat16 faster on a CPU."""

    def feature_map(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def embed(self, features: Tensor) -> Tensor:
        return features.mean((2, 3))

    def classify(self, embedding: Tensor) -> Tensor:
        raise NotImplementedError

    def as_grid(self, features: Tensor) -> Tensor:
        """The feature map, or its gradient, as (N, channels, rows, columns)."""
        return features

    def fitted_heads(self) -> dict[str, FittedHead]:
        """The heads to fit once training has ended, by name. Each is saved in a file of that name."""
        return {name: part for name, part in self.named_children() if isinstance(part, FittedHead)}

    def forward(self, images: Tensor) -> Tensor:
        return self.classify(self.embed(self.feature_map(images)))


def fitted_heads(model: nn.Module) -> dict[str, FittedHead]:
    """A user's own model need not be a `Classifier`."""
    return model.fitted_heads() if isinstance(model, Classifier) else {}


def grey(images: Tensor) -> Tensor:
    return images if images.shape[1] == 1 else images.mean(1, keepdim=True)


class Parts:
    """Gives each named part of a model a random stream of its own.

    With one seed, a part then starts from the same weights whichever other parts are switched on.
    """

    def __init__(self) -> None:
        self._seed = int(torch.randint(2**31, (), device="cpu"))

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self._seed, name))
            yield
