"""The loss, the optimiser and its schedule."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kneesearch.spec.settings import Train


def losses(logits: Tensor, labels: Tensor, train: Train) -> Tensor:
    """Each image's loss.

    The ordinal loss adds the log loss of every question "is the grade above k?", which a far miss gets
    wrong more often than a near one. Like cross-entropy, it is smallest for the true probabilities.
    """
    logits = logits.float()
    loss = F.cross_entropy(logits, labels, reduction="none", label_smoothing=train.label_smoothing)
    if train.loss == "ordinal":
        log_p = logits.log_softmax(1)
        at_most, above = log_p.logcumsumexp(1)[:, :-1], log_p.flip(1).logcumsumexp(1).flip(1)[:, 1:]
        cuts = torch.arange(logits.shape[1] - 1, device=logits.device)
        loss = loss - torch.where(labels[:, None] > cuts, above, at_most).sum(1)
    return loss


def image_weights(labels: Tensor, train: Train) -> Tensor:
    """Each training image's weight in the loss, with a mean of 1."""
    weights = 1 / labels.bincount()[labels] if train.balance == "weights" else torch.ones(len(labels))
    return weights / weights.mean()


def make_optimizer(model: nn.Module, train: Train) -> torch.optim.Optimizer:
    """A fused optimiser. Biases and normalisation scales are not decayed."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": train.weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    if train.optimizer == "sgd":
        optimizer = torch.optim.SGD(groups, train.lr, train.momentum, fused=True)
        # Left to the first step, the momentum would stay uninitialised if float16 overflows and skips that step.
        for weight in weights if train.momentum else ():
            optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        return optimizer
    kind = torch.optim.AdamW if train.optimizer == "adamw" else torch.optim.Adam
    return kind(groups, train.lr, betas=(train.momentum, 0.999), fused=True)


def learning_rate(step: int, steps: int, train: Train) -> float:
    rising = int(train.warmup * steps)
    if step < rising:
        return train.lr * (step + 1) / (rising + 1)
    progress = (step - rising) / (steps - rising)
    if train.schedule == "cosine":
        return train.lr * (1 + math.cos(math.pi * progress)) / 2
    if train.schedule == "step":
        return train.lr * 0.1 ** ((progress >= 0.5) + (progress >= 0.75))
    return train.lr
