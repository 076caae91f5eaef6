import torch
from torch import nn


def net():
    """Smooth, so that rounding on another CPU flips no ReLU."""
    model = nn.Sequential(
        nn.Conv2d(3, 6, 3, padding=1), nn.Tanh(), nn.AvgPool2d(4), nn.Flatten(), nn.Linear(96, 3)
    )
    for weight in model.parameters():
        weight.data = ((torch.arange(weight.numel()) ** 2 * 37 % 101 - 50) / 128).view_as(weight)
    return model
