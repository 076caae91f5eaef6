"""What removing a pixel puts in its place, and what is then read from the model."""

from scipy.ndimage import gaussian_filter
from torch import Tensor

from .settings import Fill, Output


def fill_for(image: Tensor, fill: Fill) -> Tensor:
    """[C, H, W]: black, the image's mean colour, or the image blurred by a twentieth of its longer side."""
    if fill == "black":
        return image.new_zeros(image.shape)
    if fill == "mean":
        return image.mean((1, 2), keepdim=True).expand_as(image)
    sigma = max(image.shape[1:]) / 20
    return image.new_tensor(gaussian_filter(image.cpu().numpy(), (0, sigma, sigma)))


def outputs_of(logits: Tensor, output: Output) -> Tensor:
    """[M, classes] logits, as they are or as probabilities."""
    return logits.softmax(-1) if output == "probability" else logits
