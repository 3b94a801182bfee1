"""Finds faces: the detectors propose them at several scales, and the face mesh confirms them."""

import cmath
import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from .backends import Runner
from .detection import FULL_RANGE_SIZE, Detection, detect_in_level, detect_in_square
from .geometry import Box, Square, halve, overlap
from .mesh import MARGIN, PRESENT, Mesh, fit_meshes

SMALLEST_SHARE = 1 / 20  # of the picture's short side, unless the caller gives pixels
SAME_FACE_OVERLAP = 0.5
_DETECTOR_FACE = 16  # pixels that the full-range detector needs for a face
_LEVEL_RATIO = 3
_WINDOW_MARGIN = 64
_THRESHOLD = 0.5


class Finder:
    def __init__(
        self, short_range: Runner, full_range: Runner, landmarks: Runner, min_face: int | None
    ) -> None:
        self._short_range = short_range
        self._full_range = full_range
        self._landmarks = landmarks
        self._min_face = min_face

    def search(self, image: np.ndarray, known: Sequence[Box] = (), *, small: bool = True) -> list[Mesh]:
        """Faces other than the `known` ones. Without `small`, only the cheap scales are searched."""
        height, width = image.shape[:2]
        proposals = []
        for level, step in self._levels(image, small):
            proposals += detect_in_level(self._full_range, level, step, _WINDOW_MARGIN, _THRESHOLD)
        # The margin lets a face fill the picture. The last level spares shrinking the image again.
        whole = Square.around((0, 0, width / step, height / step)).adjusted(1.2)
        for near in detect_in_square(self._short_range, level, whole, _THRESHOLD, short_range=True):
            face = Square(near.face.centre * step, near.face.side * step)
            proposals.append(Detection(face, near.score))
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

    def _levels(self, image: np.ndarray, small: bool) -> Iterator[tuple[np.ndarray, float]]:
        """Shrunk copies, finest first, each with its shrink factor."""
        height, width = image.shape[:2]
        smallest = self._min_face or max(min(height, width) * SMALLEST_SHARE, _DETECTOR_FACE)
        coarsest = max(height, width) / FULL_RANGE_SIZE
        finest = smallest / _DETECTOR_FACE
        count = max(0, math.ceil(math.log(coarsest / finest / 1.25, _LEVEL_RATIO))) if small else 0
        halved = 1
        for index in range(count, -1, -1):
            step = coarsest * (finest / coarsest) ** (index / max(count, 1))
            while step / halved > 1.5 and min(image.shape[:2]) > 1:
                image, halved = halve(image), halved * 2
            size = (max(1, round(width / step)), max(1, round(height / step)))
            yield cv2.resize(image, size), step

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
