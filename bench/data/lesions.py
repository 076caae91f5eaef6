"""Drawing one synthetic dermoscopy image, together with the true mask of each of its parts."""

from dataclasses import dataclass

import numpy as np

PIGMENTS = {
    "brown": (0.50, 0.30, 0.10),
    "blue": (0.25, 0.33, 0.58),
    "red": (0.75, 0.15, 0.25),
    "black": (0.14, 0.11, 0.11),
    "violet": (0.52, 0.20, 0.62),
    "yellow": (0.75, 0.68, 0.15),
    "green": (0.22, 0.50, 0.28),
}
_SKIN = np.array([0.86, 0.68, 0.60])
_HAIR = np.array([0.10, 0.07, 0.05])
_HAIRS = 3


@dataclass(frozen=True)
class Lesion:
    """What all photographs of one lesion have in common."""

    colour: np.ndarray
    skin: np.ndarray
    radius: float
    """As a share of the image's shorter side."""
    outline: np.ndarray
    """Complex weights of the waves that run round its border 2, 3, 4 and 5 times."""

    @classmethod
    def random(cls, pigment: np.ndarray, rng: np.random.Generator) -> "Lesion":
        return cls(
            colour=pigment + rng.normal(0, 0.03, 3),
            skin=_SKIN * rng.uniform(0.88, 1.08) + rng.normal(0, 0.02, 3),
            radius=rng.uniform(0.17, 0.27),
            outline=rng.normal(0, [0.08, 0.05, 0.03, 0.02]) * np.exp(2j * np.pi * rng.random(4)),
        )


def photograph(
    lesion: Lesion, size: tuple[int, int], directions: dict[str, float], rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A uint8 image [H, W, 3], and [H, W] bool masks of the lesion and of each artefact.

    `directions` names the artefacts, `hair` and `rim`, and gives each one's direction from 0 to 1: the
    way that the hairs run, as a share of a half turn, and the rim's thick side, as a share of a whole one.
    """
    # Each pixel is a complex number, with 0 in the middle and 1 the length of the shorter side.
    rows, columns = (np.arange(side) - (side - 1) / 2 for side in size)
    points = (columns + 1j * rows[:, None]) / min(size)
    pixel = 1 / min(size)
    room = np.array(size[::-1]) * pixel / 2 - 1.1 * lesion.radius
    centre = complex(*rng.uniform(-room, room))

    # A part's depth is positive inside it, and blends it in over about a pixel.
    parts = {"mask": (_lesion_depth(points - centre, lesion, rng), lesion.colour + _mottle(points, rng))}
    if "hair" in directions:
        parts["hair"] = _hair_depth(points, centre, directions["hair"], pixel, rng), _HAIR
    if "rim" in directions:
        parts["rim"] = _rim_depth(points, directions["rim"], rng), np.full(3, 0.02)

    image = lesion.skin + 0.5 * _mottle(points, rng)
    for depth, colour in parts.values():
        cover = np.clip(0.5 + depth / pixel, 0, 1)[..., None]
        image = image + cover * (colour - image)
    image = image + rng.normal(0, 0.01, image.shape)

    hidden = parts["rim"][0] > 0 if "rim" in parts else np.zeros(size, dtype=bool)
    masks = {name: hidden if name == "rim" else (depth > 0) & ~hidden for name, (depth, _) in parts.items()}
    return np.rint(255 * image.clip(0, 1)).astype(np.uint8), masks


def _lesion_depth(points: np.ndarray, lesion: Lesion, rng: np.random.Generator) -> np.ndarray:
    turn = np.exp(1j * (np.angle(points) + rng.uniform(0, 2 * np.pi)))
    waves = np.polynomial.polynomial.polyval(turn, [0, 0, *lesion.outline]).real
    return lesion.radius * (1 + waves) - np.abs(points)


def _hair_depth(
    points: np.ndarray, centre: complex, direction: float, pixel: float, rng: np.random.Generator
) -> np.ndarray:
    """Slightly bent, nearly parallel hairs, of which the first crosses the lesion."""
    anchors = [centre, *rng.choice(points.ravel(), _HAIRS - 1)]
    distances = []
    for anchor in anchors:
        turned = (points - anchor) * np.exp(-1j * (np.pi * direction + rng.normal(0, 0.08)))
        distances.append(np.abs(turned.imag - rng.normal(0, 0.15) * turned.real**2))
    return max(0.6 * pixel, 0.006) - np.min(distances, axis=0)


def _rim_depth(points: np.ndarray, direction: float, rng: np.random.Generator) -> np.ndarray:
    """All that is outside a circle which cuts off the corners, and is moved away from the thick side."""
    corner = np.abs(points).max()
    centre = -0.15 * corner * np.exp(2j * np.pi * direction)
    return np.abs(points - centre) - corner * rng.uniform(0.76, 0.84)


def _mottle(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[H, W, 1]: smooth changes of brightness, the product of a few waves down and across."""
    down, across = (
        np.sin(np.outer(axis, rng.uniform(4, 25, 4)) + rng.uniform(0, 2 * np.pi, 4))
        for axis in (points[:, 0].imag, points[0].real)
    )
    return 0.025 * (down @ across.T)[..., None]
