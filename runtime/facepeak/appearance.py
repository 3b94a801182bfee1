"""A small picture of a face, to tell whether a track still shows the same person.

This is not face recognition: it holds for seconds, in the same light.
"""

import cv2
import numpy as np

from .geometry import Square, crop

_SIZE = 24
_LOG = np.log(np.arange(256, dtype=np.float32) + 12)
_UNCOVERED = _SIZE * _SIZE // 2
# Distances that different people rarely come under, over all pixels and over the closer half.
_WHOLE_LIMIT, _HALF_LIMIT = 0.05, 0.016
_MEAN = np.full((1, 3), 1 / 3, np.float32)
_MIX = np.array([[0.6, 0, 0], [0, 0.6, 0], [0, 0, 0.6], [1, 0, -1]], np.float32)


def look(image: np.ndarray, portrait: Square) -> np.ndarray:
    """Texture, colour and warmth for each pixel, mostly free of the overall brightness."""
    pixels = _LOG[crop(image, portrait.adjusted(0.55, 0.03), _SIZE)]
    shade = cv2.transform(pixels, _MEAN)
    texture = shade - cv2.GaussianBlur(shade, (0, 0), _SIZE / 10)
    texture *= 0.15 / (cv2.mean(abs(texture))[0] + 0.01)
    colours = cv2.transform(pixels - 0.7 * cv2.mean(shade)[0], _MIX)
    return np.concatenate([texture.reshape(1, -1), colours.reshape(-1, 4).T])


def unlikeness(first: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Below 1 for the same person, even when half covered. `others` is one look or a stack."""
    gaps = abs(first - others).sum(axis=-2) / len(first)
    closer = np.partition(gaps, _UNCOVERED)[..., :_UNCOVERED].sum(axis=-1) / _UNCOVERED
    return np.minimum(gaps.sum(axis=-1) / _SIZE**2 / _WHOLE_LIMIT, closer / _HALF_LIMIT)
