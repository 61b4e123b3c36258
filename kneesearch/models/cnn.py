"""The plain convolutional baseline."""

from itertools import pairwise

from torch import Tensor, nn

from kneesearch.models.classifier import Classifier, grey
from kneesearch.spec.families import CNNOptions


class CNN(Classifier):
    """Blocks of 3 x 3 convolution, batch normalisation, max pooling and ReLU, then a linear head."""

    def __init__(self, options: CNNOptions, num_classes: int, image_size: tuple[int, int]):
        super().__init__()
        self.blocks = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Conv2d(narrow, wide, 3, padding=1, bias=False),
                    nn.BatchNorm2d(wide),
                    nn.MaxPool2d(2, ceil_mode=True),
                    nn.ReLU(inplace=True),
                )
                for narrow, wide in pairwise((1, *options.widths))
            )
        )
        self.head = nn.Sequential(nn.Dropout(options.dropout), nn.Linear(options.widths[-1], num_classes))

    def feature_map(self, images: Tensor) -> Tensor:
        return self.blocks(grey(images))

    def classify(self, embedding: Tensor) -> Tensor:
        return self.head(embedding)
