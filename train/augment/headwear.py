"""Hats and glasses for people who wear none. A few hundred real ones are soon learnt by heart."""

import torch
from torch import Tensor
from torch.nn import functional

from ..data.sample import UNKNOWN
from .masks import (
    BACKGROUND,
    CLOTH,
    GLASSES,
    HAIR,
    HAT,
    SKIN,
    Scene,
    grown,
    lacks,
    mean_where,
    skin_colour,
    soft,
)
from .occluders import random_surface
from .random import chance, clouds, uniform


def paste_glasses(pixels: Tensor, labels: Tensor, donor: Tensor, donor_labels: Tensor) -> Scene:
    """The donor's eyes come along with the lenses, in the wearer's skin tone."""
    rims = grown(donor_labels == GLASSES, 3)
    enclosed = ~grown(~grown(rims, 13), 13)
    region = (rims | enclosed) & lacks(labels, GLASSES)
    donor = (donor * skin_colour(pixels, labels) / skin_colour(donor, donor_labels)).clamp(0, 255)
    return torch.lerp(pixels, donor, soft(region)), torch.where(region, donor_labels, labels)


def perch_glasses(pixels: Tensor, labels: Tensor, donor: Tensor, donor_labels: Tensor) -> Scene:
    """Pushed up on the head: flattened, arched, and see-through where the donor's skin showed."""
    x, y = _coordinates(pixels)
    rims = donor_labels == GLASSES
    worn = ~grown(~grown(rims, 13), 13)
    head = (labels == HAIR) | (labels == SKIN) | (labels == HAT)
    crown = torch.where(head[:, None] & (x.abs() < 0.1), y, 0).amin((2, 3), keepdim=True)
    line = crown + uniform(pixels, 0.02, 0.35) + uniform(pixels, 0.1, 0.8) * x**2
    rows = (y - line) * uniform(pixels, 1, 2.2) + mean_where(y, worn)
    grid = torch.cat([(x * uniform(pixels, 0.85, 1.05)).expand_as(rows), rows], 1)
    shade = (donor / skin_colour(donor, donor_labels)).mean(1, keepdim=True)
    clear = (1 - 2.5 * (shade - 1).abs()).clamp(0, 1).maximum(~rims[:, None])
    layers = torch.cat([donor, clear, soft(worn & lacks(labels, GLASSES))], 1)
    moved = functional.grid_sample(layers, grid.permute(0, 2, 3, 1), align_corners=False)
    colour, clear, alpha = moved.split([3, 1, 1], 1)
    lenses = torch.lerp(colour, pixels * uniform(pixels, 0.2, 0.8), clear)
    return torch.lerp(pixels, lenses, alpha), labels.masked_fill(alpha[:, 0] > 0.5, GLASSES)


def paste_hat(pixels: Tensor, labels: Tensor, donor: Tensor, donor_labels: Tensor) -> Scene:
    """Everything above the hat comes along, so that no hair sticks out of it."""
    hat = donor_labels == HAT
    above = hat.flip(1).cumsum(1).flip(1) > 0
    rows = hat.sum(2).cumsum(1)
    region = (above | (rows < rows[:, -1:] // 2)[:, :, None]) & lacks(labels, HAT)
    return torch.lerp(pixels, donor, soft(region)), torch.where(region, donor_labels, labels)


def reweave_hat(pixels: Tensor, labels: Tensor, fabric: Tensor) -> Scene:
    hat = labels == HAT
    light = pixels.mean(1, keepdim=True) + 20
    folds = (light / mean_where(light, hat, 128)) ** uniform(pixels, 0.2, 1)
    return torch.lerp(pixels, (fabric * folds).clamp(0, 255), soft(hat)), labels


def hang_backdrop(pixels: Tensor, labels: Tensor, fabric: Tensor) -> Scene:
    """So that our fabrics alone don't make a hat."""
    labels = labels.masked_fill(labels == UNKNOWN, BACKGROUND)
    backdrop = (fabric * _weave(pixels, clouds(pixels, 2))).clamp(0, 255)
    return torch.lerp(pixels, backdrop, soft(labels == BACKGROUND)), labels


def draw_hat(pixels: Tensor, labels: Tensor, fabric: Tensor) -> Scene:
    """A cap, a hood or a brim of any width, worn low or far back. Real ones like these are few."""
    x, y = _coordinates(pixels)
    x = x - mean_where(x, labels == SKIN) + 0.15 * (clouds(pixels, 4) - 0.5)
    y = y + uniform(pixels, -0.3, 0.3) * x
    head = soft(grown((labels == HAIR) | (labels == SKIN), 5), 5)
    scalp = torch.where((head > 0.5) & (x.abs() < 0.15), y, -0.5).amin((2, 3), keepdim=True)
    is_back = chance(pixels, 0.5)
    edge = torch.where(is_back, scalp + uniform(pixels, 0.05, 0.4), uniform(pixels, -0.5, -0.15))
    width = torch.where(is_back, uniform(pixels, 0.42, 0.7), uniform(pixels, 0.55, 1.4))
    # How far inside the arch through which the head shows.
    opening = 0.7 - torch.hypot(0.7 * x / width, (y - edge - 0.7).clamp_max(0))
    scene = soft((labels == BACKGROUND) | (labels == UNKNOWN))
    visible = _inside(opening, 70).maximum(scene * is_back)

    is_hood = chance(pixels, 0.22)
    hem = torch.where(is_hood, uniform(pixels, 0.2, 1.2), uniform(pixels, -0.35, 0.05))
    hem = hem + 0.3 * (clouds(pixels, 4) - 0.5)
    dome = _dome(pixels, x, (y + 0.2).clamp_max(0) / (0.2 + scalp - uniform(pixels, 0, 0.35)))
    crown = _inside(dome - 1, 25).maximum(head * (y < 0)) * _inside(y - hem, 40) * visible

    droop = y - edge - uniform(pixels, -0.05, 0.25) - uniform(pixels, -0.3, 0.35) * x**2
    depth = uniform(pixels, 0.1, 0.6) + 0.4 * is_back
    disc = torch.hypot(x / uniform(pixels, 0.75, 1.5), droop / depth)
    brim = _inside(disc - 1, 40) * visible.maximum(scene) * (chance(pixels, 0.5) & ~is_hood)

    band = (opening + uniform(pixels, 0.05, 0.3)).abs() - uniform(pixels, -0.1, 0.1)
    outside = 1.15 - uniform(pixels, 0, 0.45) * dome.clamp(0, 1)
    outside = outside * (1 - uniform(pixels, -0.5, 0.8) * _inside(band, 70))
    underside = uniform(pixels, 0.75, 1.25) + uniform(pixels, -0.5, 0.2) * (1.3 - disc)
    light = torch.lerp(outside, underside, brim) * _weave(pixels, torch.lerp(dome, disc, brim))

    bare = lacks(labels, HAT)[:, None]
    alpha = crown.maximum(brim) * bare
    shadow = (-opening.clamp_min(0) / uniform(pixels, 0.03, 0.3)).exp() * head * (y < hem) * bare
    shaded = pixels * (1 - uniform(pixels, 0.1, 0.7) * soft(shadow[:, 0], 5))
    covered = (alpha[:, 0] > 0.5) & (labels != UNKNOWN)
    hat = (fabric * light).clamp(0, 255)
    return torch.lerp(shaded, hat, alpha), labels.masked_fill(covered, HAT)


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


def fabrics(pixels: Tensor, labels: Tensor, count: int) -> Tensor:
    """Bolts as large as a crop, mirrored from swatches of people's shoulders, or made up."""
    cloth = labels == CLOTH
    best = cloth.flatten(1).sum(1).topk(max(1, len(pixels) // 3)).indices
    donors = best[torch.randint(len(best), (count,), device=pixels.device)]
    pixels, side = pixels[donors], pixels.shape[-1] // 6
    corners = torch.cat([pixels, cloth[donors, None]], 1)[:, :, -side:]
    left, right = corners[..., :side], corners[..., -side:]
    fuller = left[:, 3:].sum((2, 3), keepdim=True) > right[:, 3:].sum((2, 3), keepdim=True)
    angle, zoom = uniform(pixels, -1.6, 1.6), uniform(pixels, 2, 7)
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    turns = torch.cat([cos, sin, sin, -sin, cos, cos], 1).reshape(-1, 2, 3)
    grid = functional.affine_grid(turns, list(pixels.shape), align_corners=False)
    grid = grid + clouds(pixels, 5, 2).permute(0, 2, 3, 1)
    swatch = torch.where(fuller, left, right)
    bolt = functional.grid_sample(swatch, grid, padding_mode="reflection", align_corners=False)
    usable = bolt[:, 3:].mean((2, 3), keepdim=True) > uniform(pixels, 0.3, 1.2)
    fabric = torch.where(usable, bolt[:, :3] + uniform(pixels, 0, 25), random_surface(pixels))
    for cells in (14, 28, 64):  # prints, flowers and sequins
        spots = _inside(uniform(pixels, 0.45, 0.8) - clouds(pixels, cells), 12)
        fabric = torch.lerp(fabric, random_surface(pixels), spots * chance(pixels, 0.09))
    muted = torch.lerp(fabric, fabric.mean(1, keepdim=True), uniform(pixels, -0.2, 1).clamp_min(0))
    return muted * uniform(pixels, 0.25, 1.3).clamp_max(1)


def _coordinates(pixels: Tensor) -> tuple[Tensor, Tensor]:
    steps = torch.linspace(-1, 1, pixels.shape[-1], device=pixels.device)
    return steps, steps[:, None]


def _inside(distance: Tensor, sharpness: float) -> Tensor:
    return (0.5 - distance * sharpness).clamp(0, 1)
