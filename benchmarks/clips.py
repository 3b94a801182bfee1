"""Footage for benchmarks and tests."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from facepeak.app.bench import sample_clip

import facepeak


def fitted(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Scaled to fill the size, and trimmed about its centre."""
    scale = max(width / image.shape[1], height / image.shape[0])
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return np.ascontiguousarray(image[top : top + height, left : left + width])


def load_clip(video: Path | None, width: int, height: int, count: int = 60) -> list[np.ndarray]:
    if video is None:
        return sample_clip(width, height, count)
    return [fitted(frame.image, width, height) for frame in islice(facepeak.frames(video), count)]


def mosaic(image: np.ndarray, columns: int, rows: int) -> np.ndarray:
    """A 640×480 picture of that many copies."""
    return np.tile(fitted(image, 640 // columns, 480 // rows), (rows, columns, 1))


def write_video(
    path: Path, images: Iterable[np.ndarray], fps: int = 30, codec: str = "libx264", **options: str
) -> Path:
    with av.open(str(path), "w") as output:
        stream: Any = output.add_stream(codec, rate=fps, options=options)
        for index, image in enumerate(images):
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        output.mux(stream.encode(None))
    return path
