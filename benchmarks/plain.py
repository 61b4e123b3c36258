"""The models as one would write and train them at first: eager PyTorch at its default settings."""

import torch
from torch import nn
from torch.nn import functional as F

from kneesearch.models import build
from kneesearch.models.se_transformer import SETransformer


class PlainSETransformer(SETransformer):
    """The same weights, with every step in the order of the paper's equations."""

    def feature_map(self, images):
        x = images.expand(-1, 3, -1, -1)
        for block in self.stem[:2]:
            x = F.max_pool2d(F.relu(block.norm(block.pointwise(block.depthwise(x)))), 2)
        return F.relu(self.stem[3](self.stem[2](x)))

    def embed(self, features):
        if not isinstance(self.se, nn.Identity):
            features = features * self.se.gate(features.mean((2, 3)))[..., None, None]
        tokens = F.adaptive_avg_pool2d(features, self.grid).flatten(2).transpose(1, 2)
        return self.dense(self.bigru(self.bilstm(self.transformer(tokens))).mean(1))


def plain_model(num_classes, image_size, **options):
    """Swin-O-NETS has no second form: its one is plain PyTorch, and only the loop around it differs."""
    model = build(num_classes=num_classes, image_size=image_size, **options)
    if isinstance(model, SETransformer):
        model.__class__ = PlainSETransformer
    return model


def plain_step(model, optimizer, images, labels):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(images), labels)
    loss.backward()
    optimizer.step()
    return loss.item()


def plain_optimizer(model, train):
    return torch.optim.AdamW(model.parameters(), train["lr"], weight_decay=train["weight_decay"])
