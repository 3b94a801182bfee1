import pytest
import torch
from facepeak.train.augment import headwear
from facepeak.train.augment.masks import BACKGROUND, GLASSES, HAIR, HAT, SKIN
from facepeak.train.data.sample import UNKNOWN

COUNT, SIZE = 48, 64
EYE_ROW = SIZE // 2


@pytest.fixture
def heads():
    torch.manual_seed(0)
    labels = torch.full((COUNT, SIZE, SIZE), BACKGROUND)
    labels[:, 8:40, 14:50], labels[:, 18:54, 18:46], labels[:, :2] = HAIR, SKIN, UNKNOWN
    return torch.full((COUNT, 3, SIZE, SIZE), 120.0), labels


def test_a_drawn_hat_is_labelled_where_it_is_painted(heads):
    pixels, labels = heads
    red = torch.tensor([250.0, 0, 0])[:, None, None].expand_as(pixels)
    drawn, new = headwear.draw_hat(pixels, labels, red)
    hat, known = new == HAT, labels != UNKNOWN
    assert (hat == (drawn[:, 0] > 2 * drawn[:, 1]))[known].float().mean() > 0.99
    assert (new[~hat] == labels[~hat]).all() and (new[~known] == UNKNOWN).all()
    assert not hat[:, EYE_ROW:50, 28:36].any()
    shares = hat.float().mean((1, 2))
    assert 0.02 < shares.min() < 0.15 and shares.max() > 0.35


def test_nobody_gets_a_second_hat(heads):
    pixels, labels = heads
    labels[:, 8:12, 20:44] = HAT
    drawn, new = headwear.draw_hat(pixels, labels, pixels / 2)
    assert torch.equal(drawn, pixels) and torch.equal(new, labels)


def test_perched_glasses_sit_above_the_eyes(heads):
    pixels, labels = heads
    donor, donor_labels = pixels.clone(), labels.clone()
    lenses = (..., slice(EYE_ROW - 4, EYE_ROW + 4), slice(18, 46))
    donor[lenses], donor_labels[lenses] = 0, GLASSES
    drawn, new = headwear.perch_glasses(pixels, labels, donor, donor_labels)
    glasses = new == GLASSES
    assert glasses.flatten(1).any(1).all() and not glasses[:, EYE_ROW - 2 :].any()
    assert drawn[:, 0][glasses].mean() < 40
