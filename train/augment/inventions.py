"""Portraits that only a teacher can label, so what is changed in them becomes UNKNOWN.

A few hundred real hats are soon learnt by heart. These ask the teacher where hat, hair and
background part ways, and don't presume that a drawn hat looks like one.
"""

import torch
from torch import Tensor

from ..data.sample import UNKNOWN
from .headwear import Edit, draw_hat, perch_glasses, transplant
from .masks import CLOTH, HAIR, HAT, Scene
from .materials import bolts, cover
from .random import chance, clouds, some, uniform
from .scenes import Donors


def invent(pixels: Tensor, labels: Tensor, donors: Donors, wearable: set[str]) -> Scene:
    """Works in place. `wearable` names the parts that have donors."""

    def draw(chosen: Tensor, material: Tensor) -> Edit:
        return draw_hat(pixels[chosen], labels[chosen], material)

    def wrap(chosen: Tensor, material: Tensor) -> Edit:
        covered = (labels[chosen] == HAIR) | (labels[chosen] == HAT)
        return cover(pixels[chosen], covered, material), covered

    def move(chosen: Tensor, donor: Tensor, piece: Tensor) -> Edit:
        return transplant(pixels[chosen], labels[chosen], donor, piece)

    def keep(chosen: Tensor, edit: Edit) -> None:
        pixels[chosen], labels[chosen] = edit[0], labels[chosen].masked_fill(edit[1], UNKNOWN)

    for edit, part, share in (
        (draw, CLOTH, 0.05),
        (draw, HAT, 0.04),
        (draw, HAIR, 0.02),
        (wrap, CLOTH, 0.025),
        (wrap, HAIR, 0.04),
    ):
        chosen, others = some(pixels, share), some(pixels, 0.5)
        keep(chosen, edit(chosen, bolts(pixels[others], labels[others] == part, len(chosen))))

    chosen, others = some(pixels, 0.06), some(pixels, 0.06)
    keep(chosen, move(chosen, pixels[others], labels[others] == HAIR))
    if "hat" in wearable:
        donor, donor_labels = donors(chosen := some(pixels, 0.1), "hat")
        keep(chosen, move(chosen, donor, donor_labels == HAT))
    if "glasses" in wearable:
        chosen = some(pixels, 0.03)
        keep(chosen, perch_glasses(pixels[chosen], labels[chosen], *donors(chosen, "glasses")))
    return pixels, labels


def blend(pixels: Tensor, labels: Tensor, share: float) -> Scene:
    """Fades some portraits into others, evenly or in patches. Works in place."""
    chosen, others = some(pixels, share), some(pixels, share)
    own = pixels[chosen]
    patches = ((clouds(own, 4) - 0.5) * uniform(own, 3, 20)).sigmoid()
    amount = torch.where(chance(own, 0.5), patches, uniform(own, 0.15, 0.5))
    pixels[chosen] = torch.lerp(own, pixels[others], amount)
    labels[chosen] = labels[chosen].masked_fill(labels[chosen] != labels[others], UNKNOWN)
    return pixels, labels
