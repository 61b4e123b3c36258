"""The fast extreme learning network: a random hidden layer and ridge output weights in closed form.

Eqs. 24-30 of the Swin-O-NETS paper, after Huang et al. (2012). Eq. 29 prints a product where the sum
I/C + HH^T belongs.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from kneesearch.models.classifier import FittedHead

C_GRID = tuple(10 ** (power / 2) for power in range(-8, 9))
TEMPERATURES = tuple(10 ** (power / 20) for power in range(-50, 11))


def ridge_path(features: Tensor, targets: Tensor, *, kernel: bool = False) -> Callable[[float], Tensor]:
    """The ridge weights as a function of C, from one eigendecomposition of the smaller Gram matrix.

    With `kernel`, `features` is the kernel matrix and the result holds the dual weights.
    """
    features, targets = features.double(), targets.double()
    primal = not kernel and features.shape[1] <= features.shape[0]
    gram = features if kernel else features.T @ features if primal else features @ features.T
    values, vectors = torch.linalg.eigh(gram)
    projected = vectors.T @ (features.T @ targets if primal else targets)

    def weights(c: float) -> Tensor:
        solution = vectors @ (projected / (values.clamp_min(0) + 1 / c)[:, None])
        return solution if primal or kernel else features.T @ solution

    return weights


class FELN(FittedHead):
    """Holds no weights until `fit` or `restore`. It is differentiable in its input, for Grad-CAM."""

    TENSORS = ("mean", "scale", "basis", "offset", "beta", "prior", "temperature", "c")
    mean: Tensor
    scale: Tensor
    basis: Tensor
    offset: Tensor
    beta: Tensor
    prior: Tensor
    temperature: Tensor
    c: Tensor

    def __init__(self, hidden: int, kernel: bool):
        super().__init__()
        self.hidden_units, self.kernel = hidden, kernel
        for name in self.TENSORS:
            self.register_buffer(name, None)

    @property
    def fitted(self) -> bool:
        return self.beta is not None

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name in self.TENSORS:
            setattr(self, name, tensors[name])

    def hidden(self, embedding: Tensor) -> Tensor:
        """Eq. 26: tanh units, or an RBF kernel against each training image."""
        x = (embedding.float() - self.mean) / self.scale
        activation = x @ self.basis + self.offset
        return (activation - x.square().mean(1, keepdim=True) / 2).exp() if self.kernel else activation.tanh()

    def forward(self, embedding: Tensor) -> Tensor:
        with torch.autocast(embedding.device.type, enabled=False):
            return (self.hidden(embedding) @ self.beta + self.prior) / self.temperature

    @torch.no_grad()
    def fit(
        self,
        train: tuple[Tensor, Tensor],
        validation: tuple[Tensor, Tensor],
        num_classes: int,
        generator: torch.Generator,
    ) -> None:
        """Solve on (embeddings, labels) of the training set; take C and temperature by validation loss."""
        embedding, labels = train
        width = embedding.shape[1]
        self.mean, self.scale = embedding.mean(0), embedding.std(0) + 1e-4
        if self.kernel:
            x = (embedding - self.mean) / self.scale
            self.basis, self.offset = (x.T / width).contiguous(), -x.square().mean(1) / 2
        else:
            random = torch.randn(width + 1, self.hidden_units, generator=generator).to(embedding.device)
            self.basis, self.offset = random[1:] / width**0.5, random[0].clone()
        targets = F.one_hot(labels, num_classes).float()
        self.prior = targets.mean(0)
        weights = ridge_path(self.hidden(embedding), targets - self.prior, kernel=self.kernel)
        held_out = self.hidden(validation[0])
        outputs = {c: held_out @ weights(c).float() + self.prior for c in C_GRID}
        c, temperature = min(
            ((c, temperature) for c in C_GRID for temperature in TEMPERATURES),
            key=lambda pair: float(F.cross_entropy(outputs[pair[0]] / pair[1], validation[1])),
        )
        self.beta = weights(c).float().contiguous()
        self.c, self.temperature = embedding.new_tensor(c), embedding.new_tensor(temperature)
