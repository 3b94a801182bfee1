import pytest
import torch
from facepeak.train.augment.masks import BACKGROUND, CLOTH, HAIR, HAT, SKIN
from facepeak.train.augment.materials import bolts
from facepeak.train.augment.scenes import blend
from facepeak.train.data.sample import UNKNOWN

SIZE = 64


def portraits(count, *worn):
    """Blocks whose colours tell the parts apart."""
    labels = torch.full((count, SIZE, SIZE), BACKGROUND)
    labels[:, 8:40, 14:50] = HAIR
    labels[:, 20:48, 20:44] = SKIN
    labels[:, 48:] = CLOTH
    if "hat" in worn:
        labels[:, 2:18, 8:56] = HAT
    return 12.0 * labels[:, None].repeat(1, 3, 1, 1), labels


@pytest.mark.parametrize("seed", range(3))
def test_a_bolt_is_cut_from_inside_the_mask(seed):
    torch.manual_seed(seed)
    pixels, labels = portraits(9)
    labels[3:], pixels[3:] = BACKGROUND, 0  # only some have anything to give
    assert torch.allclose(
        bolts(pixels, labels == CLOTH, 20, swatches=8), torch.tensor(12.0 * CLOTH)
    )


def test_a_blend_keeps_only_the_labels_that_both_portraits_share():
    torch.manual_seed(0)
    pixels, truth = map(torch.cat, zip(portraits(10), portraits(10, "hat"), strict=True))
    _, labels = blend(pixels, truth.clone(), 1.0)
    assert torch.equal((labels == UNKNOWN).any(0), truth[-1] == HAT)
