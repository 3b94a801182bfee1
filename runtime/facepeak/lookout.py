"""Decides when, and how closely, a stream searches for faces that it isn't following."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from .finder import Finder
from .geometry import Box, Square, area, halve
from .mesh import Mesh

_SEARCH_SECONDS = 0.4
_EAGER_SECONDS = 0.1  # with nobody in view, and around somebody just lost
_EVERYWHERE_SECONDS = 2.0  # at every scale, changed or not
_THUMBNAIL = (64, 48)
_CHANGED = 16  # grey levels
_SMALLEST_HEAD = 4  # changed pixels of the thumbnail
_CUT_SHARE = 0.3  # of the picture, changed since the last frame
_CHEAP_SHARE = 0.25  # a changed area up to this share is searched for small faces at once


class Lookout:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._searched = self._searched_all = self._searched_near = -math.inf
        self._thumbnail = self._searched_thumbnail = np.zeros(_THUMBNAIL[::-1], np.uint8)
        self._was_cut = False

    def is_cut(self, image: np.ndarray) -> bool:
        """Call once a frame. In sparse frames or a fast pan, only the first change is a cut."""
        sampled = cv2.resize(
            image, (2 * _THUMBNAIL[0], 2 * _THUMBNAIL[1]), interpolation=cv2.INTER_NEAREST
        )
        before, self._thumbnail = self._thumbnail, halve(cv2.cvtColor(sampled, cv2.COLOR_RGB2GRAY))
        changed = np.count_nonzero(cv2.absdiff(before, self._thumbnail) > _CHANGED)
        was_cut, self._was_cut = self._was_cut, bool(changed > _CUT_SHARE * before.size)
        return self._was_cut and not was_cut

    def search(
        self,
        image: np.ndarray,
        time: float,
        known: Sequence[Mesh],
        missing: Sequence[Square],
        *,
        cut: bool,
        urgent: bool,
    ) -> list[Mesh]:
        """New faces, if a search is due. `missing` is where lost faces are expected."""
        boxes = [mesh.box for mesh in known]
        found: list[Mesh] = []
        if urgent or time - self._searched_near >= _EAGER_SECONDS:
            self._searched_near = time
            for place in missing:
                found += self._finder.search_near(
                    image, place, boxes + [mesh.box for mesh in found]
                )
        everywhere = cut or time - self._searched_all >= _EVERYWHERE_SECONDS
        due = time - self._searched >= (_SEARCH_SECONDS if known else _EAGER_SECONDS)
        lost = urgent and not found
        if not (everywhere or due or lost):
            return found
        closely: Box | None = (0, 0, image.shape[1], image.shape[0])
        if everywhere:
            self._searched_all = time
        else:
            changed = self._changes(image.shape, [mesh.portrait.adjusted(1.2) for mesh in known])
            if known and not (lost or changed.sum() >= _SMALLEST_HEAD):  # nobody can have come in
                self._searched = time - _SEARCH_SECONDS + _EAGER_SECONDS
                return found
            closely = self._cheap_area(image.shape, known)
        self._searched, self._searched_thumbnail = time, self._thumbnail
        return found + self._finder.search(image, closely, boxes + [mesh.box for mesh in found])

    def _changes(self, shape: tuple[int, ...], ignored: Sequence[Square]) -> np.ndarray:
        """The thumbnail's pixels that have changed since the last search."""
        changed = (cv2.absdiff(self._searched_thumbnail, self._thumbnail) > _CHANGED).view(np.uint8)
        across, down = shape[1] / _THUMBNAIL[0], shape[0] / _THUMBNAIL[1]
        for square in ignored:
            x0, y0, x1, y1 = square.bounds(shape[1], shape[0])
            changed[
                round(y0 / down) : round(y1 / down), round(x0 / across) : round(x1 / across)
            ] = 0
        return changed

    def _cheap_area(self, shape: tuple[int, ...], known: Sequence[Mesh]) -> Box | None:
        """What has changed, known heads and bodies aside, if it is cheap to search closely."""
        people = [
            mesh.portrait.adjusted(*part) for mesh in known for part in ((1.3, 0), (2.4, 1.6))
        ]
        x, y, columns, rows = cv2.boundingRect(self._changes(shape, people))
        across, down = shape[1] / _THUMBNAIL[0], shape[0] / _THUMBNAIL[1]
        box = ((x - 3) * across, (y - 3) * down, (x + columns + 3) * across, (y + rows + 3) * down)
        return box if columns and area(box) < _CHEAP_SHARE * shape[0] * shape[1] else None
