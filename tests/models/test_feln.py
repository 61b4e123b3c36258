import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from kneesearch.models.feln import FELN


def blobs(count, seed, noise=1.0):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(count) % 3
    return 2 * torch.eye(3, 12)[labels] + noise * torch.randn(count, 12, generator=generator), labels


def fitted(hidden, kernel=False, validation=None):
    head = FELN(hidden, kernel)
    head.fit(blobs(90, 0), validation or blobs(60, 1), 3, torch.Generator().manual_seed(0))
    return head


@pytest.mark.parametrize(("hidden", "kernel"), [(30, False), (400, False), (1, True)], ids=["primal", "dual", "kernel"])
def test_it_agrees_with_an_independent_ridge_solver(hidden, kernel):
    head, (x, labels), (new, truth) = fitted(hidden, kernel), blobs(90, 0), blobs(90, 2)
    if kernel:
        solver, features = (
            KernelRidge(1 / head.c.item(), kernel="rbf", gamma=1 / 24),
            lambda v: (v - x.mean(0)) / x.std(0),
        )
    else:
        solver, features = Ridge(1 / head.c.item(), fit_intercept=False), head.hidden
    solver.fit(features(x).double().numpy(), np.eye(3)[labels] - 1 / 3)
    expected = solver.predict(features(new).double().numpy()) + 1 / 3
    np.testing.assert_allclose(head(new) * head.temperature, expected, atol=2e-3)
    assert (head(new).argmax(1) == truth).float().mean() > 0.7


def test_its_confidence_follows_the_validation_data():
    x, labels = blobs(60, 1)
    clean, random = (
        fitted(100, validation=blobs(60, 1, noise=0.2)),
        fitted(100, validation=(x, labels.roll(1))),
    )
    assert clean(x).softmax(1).amax(1).mean() > 0.8 > 0.4 > random(x).softmax(1).amax(1).mean()
