"""Fabric, hair and scenery, cut from some portraits to cover parts of others."""

import torch
from torch import Tensor
from torch.nn import functional

from .masks import mean_where, soft
from .random import clouds, uniform


def bolts(pixels: Tensor, mask: Tensor, count: int, swatches: int = 6) -> Tensor:
    """Textures as large as a crop, each mirrored from a swatch that lies inside someone's `mask`.

    A crop is `swatches` swatches wide.
    """
    cells = 4 * swatches
    filled = functional.adaptive_avg_pool2d(mask[:, None].float(), cells)
    filled = functional.avg_pool2d(filled, 5, 1, 2)
    fullness, places = (filled + 0.03 * torch.rand_like(filled)).flatten(1).max(1)
    best = fullness.topk(max(1, len(pixels) // 3)).indices
    donors = best[torch.randint(len(best), (count,), device=pixels.device)]
    pixels, places = pixels[donors], places[donors]
    centres = (torch.stack([places % cells, places // cells], 1) + 0.5) * (2 / cells) - 1

    x, y = coordinates(pixels)
    angle, zoom = uniform(pixels, -1.6, 1.6), uniform(pixels, 0.35, 1.1) * swatches
    along = torch.cat([x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()], 1)
    folded = ((along * zoom + 2 * clouds(pixels, 5, 2)) % 4 - 2).abs() - 1
    grid = folded / swatches + centres[:, :, None, None]
    return functional.grid_sample(
        pixels, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False
    )


def cover(pixels: Tensor, mask: Tensor, material: Tensor) -> Tensor:
    """The material over the mask, with the light and shade of what it covers."""
    light = pixels.mean(1, keepdim=True) + 20
    folds = (light / mean_where(light, mask, 128)) ** uniform(pixels, 0.2, 1)
    return torch.lerp(pixels, (material * folds).clamp(0, 255), soft(mask))


def coordinates(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """x and y, from −1 to 1."""
    steps = torch.linspace(-1, 1, pixels.shape[-1], device=pixels.device)
    return steps, steps[:, None]
