"""What the edits of a portrait read from its mask."""

from torch import Tensor
from torch.nn import functional

from facepeak import FINE_PARTS

Scene = tuple[Tensor, Tensor]  # pixels and labels

BACKGROUND, SKIN, NOSE, GLASSES, HAT, HAIR, NECK, CLOTH = map(
    FINE_PARTS.index, ("background", "skin", "nose", "glasses", "hat", "hair", "neck", "cloth")
)


def soft(mask: Tensor, size: int = 3) -> Tensor:
    return functional.avg_pool2d(mask[:, None].float(), size, 1, size // 2, count_include_pad=False)


def grown(mask: Tensor, size: int) -> Tensor:
    rows = functional.max_pool2d(mask[:, None].float(), (size, 1), 1, (size // 2, 0))
    return functional.max_pool2d(rows, (1, size), 1, (0, size // 2))[:, 0] > 0


def closed(mask: Tensor) -> Tensor:
    """Without holes as small as the eyes in a pair of glasses."""
    return ~grown(~grown(mask, 13), 13)


def lacks(labels: Tensor, part: int) -> Tensor:
    return ~(labels == part).flatten(1).any(1)[:, None, None]


def mean_where(values: Tensor, mask: Tensor, default: float = 0.0) -> Tensor:
    total = (values * mask[:, None]).sum((2, 3), keepdim=True)
    return (total + default) / (mask[:, None].sum((2, 3), keepdim=True) + 1)


def skin_colour(pixels: Tensor, labels: Tensor) -> Tensor:
    return mean_where(pixels, labels == SKIN, 128)
