"""Label maps as PNG files: each pixel's value is its class, and the palette shows it in colour."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from facepeak.drawing import palette


def save_labels(
    labels: np.ndarray,
    classes: Sequence[str],
    target: Path | IO[bytes],
    transparent: Collection[str] = (),
) -> None:
    picture = Image.fromarray(labels)
    picture.putpalette([value for colour in palette(classes) for value in colour])
    if transparent:
        picture.info["transparency"] = bytes(255 * (name not in transparent) for name in classes)
    picture.save(target, "PNG", compress_level=1, bits=8)
