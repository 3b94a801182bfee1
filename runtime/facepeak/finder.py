"""Finds faces: the detectors propose them at several scales, and the face mesh confirms them."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from .backends import Runner
from .detection import FULL_RANGE_SIZE, Detection, detect_in_square, detect_in_windows
from .geometry import Box, Pyramid, Square, overlap
from .mesh import MARGIN, PRESENT, Mesh, fit_meshes

SMALLEST_SHARE = 1 / 20  # of the picture's short side, unless the caller gives pixels
SAME_FACE_OVERLAP = 0.5
_DETECTOR_FACE = 16  # pixels that the full-range detector needs for a face
_LEVEL_RATIO = 3
_CLOSE_UP_MARGIN = 1.2  # lets a face fill the picture
_THRESHOLD = 0.5


class Finder:
    def __init__(
        self, short_range: Runner, full_range: Runner, landmarks: Runner, min_face: int | None
    ) -> None:
        self._short_range = short_range
        self._full_range = full_range
        self._landmarks = landmarks
        self._min_face = min_face

    def search(self, image: np.ndarray, closely: Box | None, known: Sequence[Box] = ()) -> list[Mesh]:
        """Faces other than the `known` ones. Small faces are sought only in the box `closely`."""
        pyramid = Pyramid(image)
        coarsest = max(image.shape[:2]) / FULL_RANGE_SIZE
        whole = pyramid.level(coarsest)
        proposals = self._detect_in_level(whole, 0j, coarsest)
        view = Square.around((0, 0, whole.shape[1], whole.shape[0])).adjusted(_CLOSE_UP_MARGIN)
        close_ups = detect_in_square(self._short_range, whole, view, _THRESHOLD, short_range=True)
        proposals += [detection.placed(0j, coarsest) for detection in close_ups]
        if closely:
            for step in self._fine_steps(image.shape, coarsest):
                left, top, right, bottom = (max(0, round(edge / step)) for edge in closely)
                level = pyramid.level(step)[top:bottom, left:right]
                proposals += self._detect_in_level(level, complex(left, top) * step, step)
        return self._confirm(image, proposals, known)

    def search_near(self, image: np.ndarray, place: Square, known: Sequence[Box]) -> list[Mesh]:
        """Faces of about the size of the portrait `place`, within a few heads of it."""
        view = place.adjusted(3.5)
        proposals = detect_in_square(self._full_range, image, view, _THRESHOLD, short_range=False)
        return self._confirm(image, proposals, known)

    def follow(self, image: np.ndarray, regions: Sequence[Square]) -> list[Mesh]:
        return fit_meshes(self._landmarks, image, regions)

    def in_boxes(self, image: np.ndarray, boxes: Sequence[Box]) -> list[Mesh]:
        """One mesh a box, whether or not it holds a face."""
        squares = [Square.around(box) for box in boxes]
        meshes = self._settle(image, [square.adjusted(MARGIN) for square in squares])
        for index, square in enumerate(squares):
            if meshes[index].score < PRESENT:  # the box may hold a whole head, or a leaning one
                leans = (cmath.rect(MARGIN, angle) for angle in (-0.7, 0.7))
                retries = [Square(square.centre, square.side * turn) for turn in (0.9, *leans)]
                meshes[index] = max(meshes[index], *self._settle(image, retries), key=_logit)
        return meshes

    def _fine_steps(self, shape: tuple[int, ...], coarsest: float) -> list[float]:
        """The shrink factors, below `coarsest`, that reach down to the smallest face."""
        smallest = self._min_face or max(min(shape[:2]) * SMALLEST_SHARE, _DETECTOR_FACE)
        finest = smallest / _DETECTOR_FACE
        count = math.ceil(math.log(coarsest / finest / 1.25, _LEVEL_RATIO))
        return [finest * (coarsest / finest) ** (index / count) for index in range(count)]

    def _detect_in_level(self, level: np.ndarray, corner: complex, step: float) -> list[Detection]:
        found = detect_in_windows(self._full_range, level, _THRESHOLD)
        return [detection.placed(corner, step) for detection in found]

    def _confirm(
        self, image: np.ndarray, proposals: list[Detection], known: Sequence[Box]
    ) -> list[Mesh]:
        taken = list(known)
        found = []
        proposals = sorted(proposals, key=lambda proposal: -proposal.score)
        # In rounds: where the best proposal for a place fails, the next one gets its turn.
        while proposals := [p for p in proposals if is_clear(p.box, taken)]:
            tried: list[Detection] = []
            for proposal in proposals:
                if is_clear(proposal.box, [other.box for other in tried]):
                    tried.append(proposal)
            for mesh in self._settle(image, [proposal.region for proposal in tried]):
                if mesh.score >= PRESENT and is_clear(mesh.box, taken):
                    found.append(mesh)
                    taken.append(mesh.box)
            proposals = [proposal for proposal in proposals if proposal not in tried]
        return found

    def _settle(self, image: np.ndarray, regions: Sequence[Square]) -> list[Mesh]:
        """Fit twice: the first fit frames the second as tracking would."""
        return self.follow(image, [mesh.region for mesh in self.follow(image, regions)])


def is_clear(box: Box, others: Sequence[Box]) -> bool:
    return all(overlap(box, other) < SAME_FACE_OVERLAP for other in others)


def _logit(mesh: Mesh) -> float:
    return mesh.logit
