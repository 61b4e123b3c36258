"""Your own model, preprocessing step and augmentation, each as a component of an ablation."""

import cv2
import torch
from torch import nn

import kneesearch


class Tiny(nn.Sequential):
    def __init__(self, num_classes, image_size, hidden=True):
        middle = [nn.Linear(64, 64), nn.ReLU()] if hidden else []
        super().__init__(nn.AdaptiveAvgPool2d(8), nn.Flatten(), *middle, nn.Linear(64, num_classes))


def sharpen(image):
    return cv2.addWeighted(image, 2, cv2.GaussianBlur(image, (0, 0), 2), -1, 0)


def add_noise(images, generator):
    return images + 0.1 * torch.randn(images.shape, generator=generator).to(images.device)


if __name__ == "__main__":
    spec = {
        "data": {"path": "phantoms:60", "image_size": 32},
        "model": {"family": "own_model:Tiny"},
        "preprocess": {"plugins": ["own_model:sharpen"]},
        "augment": {"plugins": ["own_model:add_noise"]},
        "train": {"epochs": 10, "lr": 0.01},
        "ablation": {"design": "leave_one_out", "components": ["hidden", "own_model:sharpen", "own_model:add_noise"]},
        "seeds": [1, 2, 3],
    }
    result = kneesearch.sweep(spec, out="sweeps/own-model")
    print(result.contrasts[["variant", "reference", "difference", "verdict"]])
