"""The models as one would write and train them at first: eager PyTorch at its default settings, on ImageFolder."""

import copy
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from kneesearch.models import build
from kneesearch.models.se_transformer import SETransformer
from kneesearch.stats.metrics import score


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


def standardise(image):
    return (image - image.mean()) / image.std()


def loader(config, split, processes):
    augment = [v2.RandomHorizontalFlip(), v2.RandomAffine(10, (0.05, 0.05), (0.9, 1.1), interpolation=2)]
    resize = [v2.Resize(config["shape"][1]), v2.CenterCrop(config["shape"])]
    steps = [v2.Grayscale(), *resize, *augment * (split == "train"), v2.ToImage()]
    images = ImageFolder(
        Path(config["data"], split), v2.Compose([*steps, v2.ToDtype(torch.float32, True), standardise])
    )
    return DataLoader(
        images, config["train"]["batch_size"], split == "train", num_workers=processes, persistent_workers=processes > 0
    )


@torch.no_grad()
def outputs(function, batches, device):
    pairs = [(function(images.to(device)), labels.to(device)) for images, labels in batches]
    return tuple(map(torch.cat, zip(*pairs, strict=True)))


def scores(model, batches, split, device):
    logits, labels = (each.cpu() for each in outputs(model.eval(), batches, device))
    found = score(logits.softmax(1).numpy(), labels.numpy(), ordered=True)
    return {f"{split}_{name}": found[name] for name in ("loss", "auc")}


def plain_run(config, report, device="cpu", processes=0):
    """Train one run, and `report` each epoch's metrics. The last report has the best epoch's test scores.

    It writes no checkpoint, weights or predictions, as kneesearch does.
    """
    torch.manual_seed(config["seed"])
    train, val, test = (loader(config, split, processes) for split in ("train", "val", "test"))
    epochs, classes = config["train"]["epochs"], len(train.dataset.classes)
    model = plain_model(classes, tuple(config["shape"]), **config["model"]).to(device)
    optimizer, best = plain_optimizer(model, config["train"]), None
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(train))
    for epoch in range(1, epochs + 1):
        model.train()
        for images, labels in train:
            plain_step(model, optimizer, images.to(device), labels.to(device))
            schedule.step()
        metrics = scores(model, val, "val", device)
        if best is None or metrics["val_loss"] < best[0]:
            best = metrics["val_loss"], copy.deepcopy(model.state_dict())
        if epoch < epochs:
            report(metrics)
    model.load_state_dict(best[1])
    if getattr(model, "feln", None):
        embedded = (outputs(lambda x: model.embed(model.feature_map(x)), each, device) for each in (train, val))
        model.feln.fit(*embedded, classes, torch.Generator().manual_seed(config["seed"]))
    report(metrics | {"best_val_loss": best[0]} | scores(model, test, "test", device))
