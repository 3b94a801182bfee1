"""Rebuilds portraits with their masks: other hats, glasses, skin tones, backgrounds, occluders."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from facepeak import FINE_PARTS

from ..data.sample import UNKNOWN
from .occluders import cover_with_hands, cover_with_objects, random_surface
from .random import chance, clouds, some, uniform

# Given the batch positions and a part's name, other people who wear it, in the same views.
Donors = Callable[[Tensor, str], tuple[Tensor, Tensor]]
Scene = tuple[Tensor, Tensor]

_FACE_WIDTH = 0.47
_BACKGROUND, _SKIN, _NOSE, _GLASSES, _HAT, _HAIR, _NECK, _CLOTH = map(
    FINE_PARTS.index, ("background", "skin", "nose", "glasses", "hat", "hair", "neck", "cloth")
)
_LAST_FACE_PART = FINE_PARTS.index("lower_lip")


def rebuild(pixels: Tensor, labels: Tensor, donors: Donors, wearable: set[str]) -> Scene:
    """Works in place. `wearable` names the parts that have donors."""
    for part, paste in (("glasses", _paste_glasses), ("hat", _paste_hat)):
        if part in wearable:
            chosen = some(pixels, 0.1)
            pixels[chosen], labels[chosen] = paste(
                pixels[chosen], labels[chosen], *donors(chosen, part)
            )
    for edit, share in (
        (_reweave_hat, 0.25),
        (_dye, 0.35),
        (_dye_hair, 0.08),
        (_darken_skin, 0.12),
        (_swap_background, 0.18),
        (_hand, 0.12),
        (_object, 0.06),
    ):
        chosen = some(pixels, share)
        pixels[chosen], labels[chosen] = edit(pixels[chosen], labels[chosen])
    return pixels, labels


def blend(pixels: Tensor, labels: Tensor, share: float) -> Scene:
    """Fades some portraits into others, evenly or in patches. Only a teacher can label these."""
    chosen, others = some(pixels, share), some(pixels, share)
    own = pixels[chosen]
    patches = ((clouds(own, 4) - 0.5) * uniform(own, 3, 20)).sigmoid()
    amount = torch.where(chance(own, 0.5), patches, uniform(own, 0.15, 0.5))
    pixels[chosen] = torch.lerp(own, pixels[others], amount)
    labels[chosen] = labels[chosen].masked_fill(labels[chosen] != labels[others], UNKNOWN)
    return pixels, labels


def _soft(mask: Tensor, size: int = 3) -> Tensor:
    return functional.avg_pool2d(mask[:, None].float(), size, 1, size // 2, count_include_pad=False)


def _grown(mask: Tensor, size: int) -> Tensor:
    return functional.max_pool2d(mask[:, None].float(), size, 1, size // 2)[:, 0] > 0


def _skin_colour(pixels: Tensor, labels: Tensor) -> Tensor:
    skin = (labels == _SKIN)[:, None]
    return ((pixels * skin).sum((2, 3), keepdim=True) + 128) / (skin.sum((2, 3), keepdim=True) + 1)


def _lacks(labels: Tensor, part: int) -> Tensor:
    return ~(labels == part).flatten(1).any(1)[:, None, None]


def _paste_glasses(pixels: Tensor, labels: Tensor, donor: Tensor, donor_labels: Tensor) -> Scene:
    """The donor's eyes come along with the lenses, in the wearer's skin tone."""
    rims = _grown(donor_labels == _GLASSES, 3)
    enclosed = ~_grown(~_grown(rims, 13), 13)
    region = (rims | enclosed) & _lacks(labels, _GLASSES)
    donor = (donor * _skin_colour(pixels, labels) / _skin_colour(donor, donor_labels)).clamp(0, 255)
    return torch.lerp(pixels, donor, _soft(region)), torch.where(region, donor_labels, labels)


def _paste_hat(pixels: Tensor, labels: Tensor, donor: Tensor, donor_labels: Tensor) -> Scene:
    """Everything above the hat comes along, so that no hair sticks out of it."""
    hat = donor_labels == _HAT
    above = hat.flip(1).cumsum(1).flip(1) > 0
    rows = hat.sum(2).cumsum(1)
    region = (above | (rows < rows[:, -1:] // 2)[:, :, None]) & _lacks(labels, _HAT)
    return torch.lerp(pixels, donor, _soft(region)), torch.where(region, donor_labels, labels)


def _reweave_hat(pixels: Tensor, labels: Tensor) -> Scene:
    """Hats are cut from other people's clothes: few portraits have a hat, but most show fabric."""
    cloth = labels == _CLOTH
    best = cloth.flatten(1).sum(1).topk(max(1, len(pixels) // 3)).indices
    donors = best[torch.randint(len(best), (len(pixels),), device=pixels.device)]
    # A swatch from a shoulder, mirrored into a bolt as large as the crop.
    side = pixels.shape[-1] // 6
    corners = torch.cat([pixels, cloth[:, None]], 1)[donors, :, -side:]
    left, right = corners[..., :side], corners[..., -side:]
    fuller = left[:, 3:].sum((2, 3), keepdim=True) > right[:, 3:].sum((2, 3), keepdim=True)
    angle, zoom = uniform(pixels, -1.6, 1.6), uniform(pixels, 3, 7)
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    turns = torch.cat([cos, sin, sin, -sin, cos, cos], 1).reshape(-1, 2, 3)
    grid = functional.affine_grid(turns, list(pixels.shape), align_corners=False)
    grid = grid + clouds(pixels, 5, 2).permute(0, 2, 3, 1)
    swatch = torch.where(fuller, left, right)
    bolt = functional.grid_sample(swatch, grid, padding_mode="reflection", align_corners=False)

    hat = _soft(labels == _HAT)
    light = pixels.mean(1, keepdim=True) + 20
    usual = ((light * hat).sum((2, 3), keepdim=True) + 1) / (hat.sum((2, 3), keepdim=True) + 0.01)
    folds = (light / usual) ** uniform(pixels, 0.2, 1)
    return torch.lerp(pixels, (bolt[:, :3] * folds).clamp(0, 255), hat * bolt[:, 3:]), labels


def _dye_hair(pixels: Tensor, labels: Tensor) -> Scene:
    """So that colour alone doesn't make a hat."""
    dyed = (pixels / 255) ** uniform(pixels, 0.6, 1.5) * 255 * uniform(pixels, -0.5, 0.4, 3).exp()
    return torch.lerp(pixels, dyed.clamp(0, 255), _soft(labels == _HAIR, 5)), labels


def _dye(pixels: Tensor, labels: Tensor) -> Scene:
    """Hats and clothes get other colours and patterns, which keep their folds."""
    fabric = torch.lerp(pixels, 255 - pixels, chance(pixels, 0.25).float())
    fabric = fabric * uniform(pixels, -0.6, 0.5, 3).exp()
    steps = torch.linspace(-1, 1, pixels.shape[-1], device=pixels.device)
    stripes = (
        steps * uniform(pixels, -70, 70)
        + steps[:, None] * uniform(pixels, -70, 70)
        + 6 * clouds(pixels, 4)
    ).sin()
    pattern = torch.where(chance(pixels, 0.4), stripes, (8 * clouds(pixels, 24) - 4).tanh())
    fabric = fabric + 60 * pattern * uniform(pixels, -1, 1).clamp_min(0) * uniform(
        pixels, 0.4, 1, 3
    )
    fabric = fabric.clamp(0, 255) * torch.where(
        chance(pixels, 0.3), uniform(pixels, 0.08, 0.4), 1.0
    )
    worn = (labels == _HAT) | (labels == _CLOTH)
    return torch.lerp(pixels, fabric, _soft(worn)), labels


def _darken_skin(pixels: Tensor, labels: Tensor) -> Scene:
    ears_and_brows = (labels >= FINE_PARTS.index("left_brow")) & (
        labels <= FINE_PARTS.index("right_ear")
    )
    lips = (labels >= FINE_PARTS.index("upper_lip")) & (labels <= _LAST_FACE_PART)
    skin = (labels == _SKIN) | (labels == _NOSE) | (labels == _NECK) | ears_and_brows | lips
    depth = uniform(pixels, 0.2, 1)
    dark = (pixels / 255) ** (1 + 0.7 * depth) * 255 * (1 - 0.5 * depth)
    return torch.lerp(pixels, dark, _soft(skin, 5)), labels


def _swap_background(pixels: Tensor, labels: Tensor) -> Scene:
    """Walls, furniture edges and dark rooms, which a portrait-trained net takes for hair."""
    scene = random_surface(pixels)
    for _ in range(3):
        scene, _ = cover_with_objects(scene, 1.0)
    scene = torch.lerp(
        scene, scene.flip(2).transpose(2, 3), (clouds(pixels, 4) * 8 - 4).clamp(0, 1)
    )
    scene = scene * torch.where(chance(pixels, 0.4), uniform(pixels, 0.03, 0.3), 1.0)
    labels = labels.masked_fill(labels == UNKNOWN, _BACKGROUND)
    return torch.lerp(pixels, scene, _soft(labels == _BACKGROUND)), labels


def _hand(pixels: Tensor, labels: Tensor) -> Scene:
    pixels, covered = cover_with_hands(pixels, _skin_colour(pixels, labels), _FACE_WIDTH)
    return pixels, labels.masked_fill(covered, _BACKGROUND)


def _object(pixels: Tensor, labels: Tensor) -> Scene:
    pixels, covered = cover_with_objects(pixels, _FACE_WIDTH)
    return pixels, labels.masked_fill(covered, _BACKGROUND)
