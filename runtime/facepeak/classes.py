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


def label_classes(classes: Sequence[str], fine: bool) -> tuple[str, ...]:
    """The classes of a label map from a net with `classes`. Names we don't know stay ungrouped."""
    known = all(name in _GROUPS or name in PARTS for name in classes)
    return PARTS if known and not fine else tuple(classes)


def part_groups(classes: Sequence[str]) -> list[int]:
    """Each class's index in the grouped label map."""
    grouped = label_classes(classes, fine=False)
    return [grouped.index(name if name in grouped else _GROUPS[name]) for name in classes]
