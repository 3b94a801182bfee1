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
_SMALL_FACES_SECONDS = 1.5
_THUMBNAIL = (64, 48)
_CHANGED = 20  # grey levels
_CUT_SHARE = 0.3  # of the picture, changed since the last frame
_CHEAP_SHARE = 0.25  # a changed area up to this share is searched for small faces at once


class Lookout:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._searched = self._searched_small = self._searched_near = -math.inf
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
        waited = time - self._searched
        if (
            cut
            or waited >= (_SEARCH_SECONDS if known else _EAGER_SECONDS)
            or (urgent and not found)
        ):
            closely: Box | None = (0, 0, image.shape[1], image.shape[0])
            if cut or time - self._searched_small >= _SMALL_FACES_SECONDS:
                self._searched_small = time
            else:
                closely = self._changed_area(image.shape, known)
            found += self._finder.search(image, closely, boxes + [mesh.box for mesh in found])
            self._searched, self._searched_thumbnail = time, self._thumbnail
        return found

    def _changed_area(self, shape: tuple[int, ...], known: Sequence[Mesh]) -> Box | None:
        """What has changed since the last search, known people aside, if that is little."""
        height, width = shape[:2]
        across, down = width / _THUMBNAIL[0], height / _THUMBNAIL[1]
        changed = (cv2.absdiff(self._searched_thumbnail, self._thumbnail) > _CHANGED).view(np.uint8)
        for mesh in known:
            for head_or_body in (mesh.portrait, mesh.portrait.adjusted(2.4, 1.6)):
                x0, y0, x1, y1 = head_or_body.bounds(width, height)
                changed[
                    int(y0 / down) : math.ceil(y1 / down), int(x0 / across) : math.ceil(x1 / across)
                ] = 0
        x, y, columns, rows = cv2.boundingRect(changed)
        box = ((x - 3) * across, (y - 3) * down, (x + columns + 3) * across, (y + rows + 3) * down)
        return box if columns and area(box) < _CHEAP_SHARE * width * height else None
