"""The class lists, shared by inference and training."""

from collections.abc import Sequence

EXPRESSIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
PARTS = ("others", "face", "eyes", "nose", "mouth", "glasses", "hat", "hair")

_GROUPS = {
    "background": "others",
    "skin": "face",
    "nose": "nose",
    "glasses": "glasses",
    "left_eye": "eyes",
    "right_eye": "eyes",
    "left_brow": "face",
    "right_brow": "face",
    "left_ear": "face",
    "right_ear": "face",
    "inner_mouth": "mouth",
    "upper_lip": "mouth",
    "lower_lip": "mouth",
    "hair": "hair",
    "hat": "hat",
    "earring": "others",
    "necklace": "others",
    "neck": "others",
    "cloth": "others",
}
FINE_PARTS = tuple(_GROUPS)


def part_groups(classes: Sequence[str]) -> list[int]:
    """The index in PARTS of each of a net's classes. A name we don't know counts as others."""
    names = [_GROUPS.get(name, name) for name in classes]
    return [PARTS.index(name) if name in PARTS else 0 for name in names]
