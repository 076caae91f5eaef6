"""What removing a pixel puts in its place, and what is then read from the model."""

import numpy as np
from scipy.ndimage import gaussian_filter
from torch import Tensor

from .patches import means
from .settings import Fill, Output


def fill_for(image: Tensor, fill: Fill) -> Tensor:
    """[C, H, W]: black, the image's mean colour, or the image blurred by a twentieth of its longer side."""
    if fill == "black":
        return image.new_zeros(image.shape)
    if fill == "mean":
        return image.mean((1, 2), keepdim=True).expand_as(image)
    sigma = max(image.shape[1:]) / 20
    return image.new_tensor(gaussian_filter(image.cpu().numpy(), (0, sigma, sigma)))


def segment_means(image: Tensor, segments: Tensor) -> Tensor:
    """[C, H, W]: `image` with each of its `segments` [H, W] in that segment's mean colour."""
    # On the host, because a scattered sum on a GPU adds in no fixed order.
    labels = segments.cpu().numpy()
    colours = np.stack([means(channel, labels) for channel in image.cpu().numpy()])
    return image.new_tensor(colours)[:, segments]


def outputs_of(logits: Tensor, output: Output) -> Tensor:
    """[M, classes] logits, as they are or as probabilities."""
    return logits.softmax(-1) if output == "probability" else logits


def host_outputs(logits: Tensor, output: Output) -> np.ndarray:
    """`outputs_of` as a float64 array, in which a confident model's probabilities do not all round to 1."""
    return outputs_of(logits.cpu().double(), output).numpy()
