"""Things on the head that nobody wore. Each edit returns the new pixels, and where they changed."""

import torch
from torch import Tensor
from torch.nn import functional

from ..data.sample import UNKNOWN
from .masks import (
    BACKGROUND,
    GLASSES,
    HAIR,
    HAT,
    SKIN,
    closed,
    grown,
    mean_where,
    skin_colour,
    soft,
)
from .materials import coordinates
from .random import chance, clouds, uniform

Edit = tuple[Tensor, Tensor]


def transplant(pixels: Tensor, labels: Tensor, donor: Tensor, piece: Tensor) -> Edit:
    """A `piece` of the donor, turned and resized, on the hair or behind the head."""
    x, y = coordinates(pixels)
    is_behind = chance(pixels, 0.45)
    zoom = torch.where(is_behind, uniform(pixels, 0.5, 0.85), uniform(pixels, 0.7, 1.3))
    angle = uniform(pixels, -0.8, 0.8) * uniform(pixels, 0, 1)
    across = x - mean_where(x, labels == SKIN) - 0.35 * angle
    down = y + 0.6 - uniform(pixels, -0.08, 0.15) - 0.15 * is_behind
    turned = [across * angle.cos() + down * angle.sin(), down * angle.cos() - across * angle.sin()]
    centre = torch.cat([mean_where(x, piece), mean_where(y, piece)], 1)
    grid = torch.cat(turned, 1) * zoom * uniform(pixels, 0.8, 1.2, 2) + centre
    colour, alpha = _sampled([donor, soft(~grown(~piece, 3))], grid)

    front = torch.where(is_behind, uniform(pixels, -1.0, -0.5), uniform(pixels, -0.4, -0.15))
    over_head = _inside(y - front - 0.6 * across**2, 50)
    alpha = alpha * over_head.maximum(_scenery(labels))
    shadow = soft(alpha[:, 0] > 0.5, 9).roll(3, 2) * uniform(pixels, 0, 0.5)
    return torch.lerp(pixels * (1 - shadow), colour, alpha), alpha[:, 0] > 0.1


def perch_glasses(pixels: Tensor, labels: Tensor, donor: Tensor, donor_labels: Tensor) -> Edit:
    """Pushed up on the head: flattened, arched, and see-through where the donor's skin showed."""
    x, y = coordinates(pixels)
    rims = donor_labels == GLASSES
    worn = closed(rims)
    line = _scalp(pixels, labels) + uniform(pixels, 0.02, 0.35) + uniform(pixels, 0.1, 0.8) * x**2
    rows = (y - line) * uniform(pixels, 1, 2.2) + mean_where(y, worn)
    grid = torch.cat([(x * uniform(pixels, 0.85, 1.05)).expand_as(rows), rows], 1)
    shade = (donor / skin_colour(donor, donor_labels)).mean(1, keepdim=True)
    clear = (1 - 2.5 * (shade - 1).abs()).clamp(0, 1).maximum(~rims[:, None])
    colour, clear, alpha = _sampled([donor, clear, soft(worn)], grid)
    lenses = torch.lerp(colour, pixels * uniform(pixels, 0.2, 0.8), clear)
    return torch.lerp(pixels, lenses, alpha), alpha[:, 0] > 0.1


def draw_hat(pixels: Tensor, labels: Tensor, material: Tensor) -> Edit:
    """A cap, a hood or a brim of any width, worn low or far back."""
    x, y = coordinates(pixels)
    x = x - mean_where(x, labels == SKIN) + 0.15 * (clouds(pixels, 4) - 0.5)
    y = y + uniform(pixels, -0.3, 0.3) * x
    head, scalp, scenery = (
        soft(grown(_head(labels), 5), 5),
        _scalp(pixels, labels),
        _scenery(labels),
    )
    is_back = chance(pixels, 0.5)
    edge = torch.where(is_back, scalp + uniform(pixels, 0.05, 0.4), uniform(pixels, -0.5, -0.15))
    width = torch.where(is_back, uniform(pixels, 0.42, 0.7), uniform(pixels, 0.55, 1.4))
    # How far inside the arch through which the head shows.
    opening = 0.7 - torch.hypot(0.7 * x / width, (y - edge - 0.7).clamp_max(0))
    visible = _inside(opening, 70).maximum(scenery * is_back)

    is_hood = chance(pixels, 0.22)
    hem = torch.where(is_hood, uniform(pixels, 0.2, 1.2), uniform(pixels, -0.35, 0.05))
    hem = hem + 0.3 * (clouds(pixels, 4) - 0.5)
    dome = _dome(pixels, x, (y + 0.2).clamp_max(0) / (0.2 + scalp - uniform(pixels, 0, 0.35)))
    crown = _inside(dome - 1, 25).maximum(head * (y < 0)) * _inside(y - hem, 40) * visible

    droop = y - edge - uniform(pixels, -0.05, 0.25) - uniform(pixels, -0.3, 0.35) * x**2
    depth = uniform(pixels, 0.1, 0.6) + 0.4 * is_back
    disc = torch.hypot(x / uniform(pixels, 0.75, 1.5), droop / depth)
    brim = _inside(disc - 1, 40) * visible.maximum(scenery) * (chance(pixels, 0.5) & ~is_hood)

    band = (opening + uniform(pixels, 0.05, 0.3)).abs() - uniform(pixels, -0.1, 0.1)
    outside = 1.15 - uniform(pixels, 0, 0.45) * dome.clamp(0, 1)
    outside = outside * (1 - uniform(pixels, -0.5, 0.8) * _inside(band, 70))
    underside = uniform(pixels, 0.75, 1.25) + uniform(pixels, -0.5, 0.2) * (1.3 - disc)
    light = torch.lerp(outside, underside, brim) * _weave(pixels, torch.lerp(dome, disc, brim))

    alpha = crown.maximum(brim)
    shadow = (-opening.clamp_min(0) / uniform(pixels, 0.03, 0.3)).exp() * head * (y < hem)
    shaded = pixels * (1 - uniform(pixels, 0.1, 0.7) * soft(shadow[:, 0], 5))
    return torch.lerp(shaded, (material * light).clamp(0, 255), alpha), alpha[:, 0] > 0.1


def _dome(pixels: Tensor, x: Tensor, height: Tensor) -> Tensor:
    """Below 1 inside a round or boxy outline, which may be lumpy or furry."""
    power = uniform(pixels, 2, 3.5)
    lumps = (clouds(pixels, 12) - 0.5) * uniform(pixels, -0.6, 0.8).clamp_min(0)
    fur = (clouds(pixels, 96) - 0.5) * uniform(pixels, -1.2, 0.5).clamp_min(0)
    return (x / uniform(pixels, 0.5, 0.95)).abs() ** power + height.abs() ** power + lumps + fur


def _weave(pixels: Tensor, rings: Tensor) -> Tensor:
    """Light and shade: folds, and often ribs or straw along the `rings`."""
    ribs = (rings * uniform(pixels, 8, 110) + 3 * clouds(pixels, 5)).sin()
    folds = (clouds(pixels, 7) - 0.5) * uniform(pixels, 0, 0.7)
    return 1 + folds + ribs * uniform(pixels, -0.3, 0.2).clamp_min(0)


def _head(labels: Tensor) -> Tensor:
    return (labels == HAIR) | (labels == SKIN) | (labels == HAT)


def _scalp(pixels: Tensor, labels: Tensor) -> Tensor:
    """The y of the top of the head."""
    x, y = coordinates(pixels)
    return torch.where(_head(labels)[:, None] & (x.abs() < 0.15), y, -0.5).amin((2, 3), True)


def _scenery(labels: Tensor) -> Tensor:
    return soft((labels == BACKGROUND) | (labels == UNKNOWN))


def _sampled(layers: list[Tensor], grid: Tensor) -> list[Tensor]:
    moved = functional.grid_sample(
        torch.cat(layers, 1), grid.permute(0, 2, 3, 1), align_corners=False
    )
    return list(moved.split([layer.shape[1] for layer in layers], 1))


def _inside(distance: Tensor, sharpness: float) -> Tensor:
    return (0.5 - distance * sharpness).clamp(0, 1)
