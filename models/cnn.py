"""Convolutional networks that are trained from scratch."""

from torch import Tensor, nn

from bench.core import BadInput, model

from .architecture import Architecture, Shape


class CNN(Architecture):
    def __init__(self, channels: int, features: nn.Sequential, head: nn.Sequential) -> None:
        super().__init__()
        self.features, self.head = features, head
        self.channels, self.head_name = channels, f"head.{len(head) - 1}"
        # Roughly those of dermoscopic images.
        self.normalise([0.625], [0.18])

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(self.admit(images)))


@model(
    family="cnn", source="Saarela and Georgieva (2022), doi 10.3390/app12199545", needs=("shape", "outputs")
)
def paper_cnn(*, shape: Shape, outputs: int) -> nn.Module:
    """The first study's network: four convolutions and two dense layers, for images of any size.

    At 150 x 200 with seven classes it has 15,221,799 parameters. The study gives no dropout rates.
    """
    channels, height, width = shape
    if min(height, width) < 4:
        raise BadInput(f"paper_cnn pools twice, so it needs images of 4 x 4 or more, not {height} x {width}")
    features = nn.Sequential(
        *_convolution(channels, 32),
        *_convolution(32, 32),
        nn.MaxPool2d(2),
        nn.Dropout(0.25),
        *_convolution(32, 64),
        *_convolution(64, 64),
        nn.MaxPool2d(2),
        nn.Dropout(0.4),
    )
    dense = nn.Linear(64 * (height // 4) * (width // 4), 128)
    head = nn.Sequential(nn.Flatten(), dense, nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, outputs))
    for layer in (*features, *head):
        # The study's network was in Keras, which starts its layers so.
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return CNN(channels, features, head)


@model(family="cnn", source="explanation-bench", needs=("shape", "outputs"))
def small_cnn(*, shape: Shape, outputs: int) -> nn.Module:
    """Three narrow convolutions and global pooling: quick to train, for demos and tests."""
    features = nn.Sequential(
        *_convolution(shape[0], 16, normalised=True),
        nn.MaxPool2d(2),
        *_convolution(16, 32, normalised=True),
        nn.MaxPool2d(2),
        *_convolution(32, 32, normalised=True),
    )
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, outputs))
    return CNN(shape[0], features, head)


def _convolution(before: int, after: int, normalised: bool = False) -> list[nn.Module]:
    norm = [nn.BatchNorm2d(after)] if normalised else []
    return [nn.Conv2d(before, after, 3, padding=1), *norm, nn.ReLU()]
