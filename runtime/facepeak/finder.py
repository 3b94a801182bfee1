"""Finds faces: the detectors propose them at several scales, and the face mesh confirms them."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import cv2
import numpy as np

from .backends import Runner
from .detection import FULL_RANGE_SIZE, Detection, detect_in_square, detect_in_windows
from .geometry import Box, Pyramid, Square, overlap
from .mesh import MARGIN, PRESENT, Mesh, fit_meshes

SMALLEST_SHARE = 1 / 20  # of the picture's short side, unless the caller gives pixels
SAME_FACE_OVERLAP = 0.5
_DETECTOR_FACE = 18  # pixels that the full-range detector needs for a face
_LEVEL_RATIO = 3
_CLOSE_UP_MARGIN = 1.2  # lets a face fill the picture
_CLOSE_UP_SHARE = 0.36
# Margins around the picture, and whether the short-range detector looks.
_CLOSE_UP_VIEWS = ((1.0, True), (1.6, True), (2.2, True), (1.8, False), (3.0, False))
_CLOSE_UP_PIXELS = 512
_CLOSE_UP_BELIEF = 0.49  # just above the most that 1,800 crops of things and animals reached
_LOGITS_PER_SCORE = 30  # of the mesh, that count as much as the detector's whole scale
_HOPELESS_LOGIT = -6  # of the mesh
_THRESHOLD, _PLAUSIBLE = 0.2, 0.65  # detector scores
_REFRAMINGS = (0.6, 0.8, 1.25, *(cmath.rect(1, angle) for angle in (-0.75, -0.4, 0.4, 0.75)))


@dataclass(frozen=True)
class Scope:
    """Where a search looks for small and for medium faces, and whether for close-ups."""

    small: Sequence[Box]
    medium: Sequence[Box]
    close_up: bool

    @classmethod
    def everything(cls, shape: tuple[int, ...]) -> "Scope":
        whole = [(0, 0, shape[1], shape[0])]
        return cls(whole, whole, True)


class Finder:
    def __init__(
        self, short_range: Runner, full_range: Runner, landmarks: Runner, min_face: int | None
    ) -> None:
        self._short_range = short_range
        self._full_range = full_range
        self._landmarks = landmarks
        self._min_face = min_face

    def search(
        self, image: Pyramid, scope: Scope, known: Sequence[Box] = (), *, insist: bool = False
    ) -> list[Mesh]:
        """Faces other than the `known` ones."""
        coarsest = max(image.shape[:2]) / FULL_RANGE_SIZE
        proposals = self._detect_in_level(image, coarsest, scope.medium)
        if scope.close_up:
            whole = Pyramid(image.level(coarsest))
            view = Square.around((0, 0, whole.shape[1], whole.shape[0])).adjusted(_CLOSE_UP_MARGIN)
            large = detect_in_square(self._short_range, whole, view, _THRESHOLD, short_range=True)
            proposals += [detection.placed(0j, coarsest) for detection in large]
        for step in self._fine_steps(image.shape, coarsest):
            proposals += self._detect_in_level(image, step, scope.small)
        found = self._confirm(image, proposals, known)
        if found or not insist:
            return found
        # Shrunk first: a large picture without a face shouldn't pay for all its pixels.
        step = max(1.0, max(image.shape[:2]) / _CLOSE_UP_PIXELS)
        exposed = Pyramid(_exposed(image.level(step)))
        return [mesh.scaled(step) for mesh in self._hard_close_up(exposed)]

    def search_near(self, image: Pyramid, place: Square, known: Sequence[Box]) -> list[Mesh]:
        """Faces of about the size of the portrait `place`, within a few heads of it."""
        view = place.adjusted(3.5)
        proposals = detect_in_square(self._full_range, image, view, _THRESHOLD, short_range=False)
        return self._confirm(image, proposals, known)

    def follow(self, image: Pyramid, regions: Sequence[Square]) -> list[Mesh]:
        return fit_meshes(self._landmarks, image, regions)

    def in_boxes(self, image: Pyramid, boxes: Sequence[Box]) -> list[Mesh]:
        """One mesh a box, whether or not it holds a face."""
        regions = [Square.around(box).adjusted(MARGIN) for box in boxes]
        return [
            mesh if mesh.score >= PRESENT else _surest(self._settle(image, _reframed(region)))
            for mesh, region in zip(self._settle(image, regions), regions, strict=True)
        ]

    def _hard_close_up(self, image: Pyramid) -> list[Mesh]:
        """A face that fills the picture, dark, in profile or half hidden, fails most tries.

        A cat passes a few. So the nets try many framings, and their mean belief decides.
        """
        views = [self._fills_view(image, *view) for view in _CLOSE_UP_VIEWS]
        if not (proposals := [proposal for proposal in views if proposal]):
            return []
        best = max(proposals, key=lambda proposal: proposal.score)
        score = sum(p.score for p in proposals if not is_clear(p.box, [best.box])) / len(views)
        meshes = self._settle(image, _reframed(best.region) + [p.region for p in proposals])
        belief = score + fmean(mesh.logit for mesh in meshes) / _LOGITS_PER_SCORE
        return [_surest(meshes)] if belief >= _CLOSE_UP_BELIEF else []

    def _fills_view(self, image: Pyramid, margin: float, short_range: bool) -> Detection | None:
        view = Square.around((0, 0, image.shape[1], image.shape[0])).adjusted(margin)
        runner = self._short_range if short_range else self._full_range
        found = detect_in_square(runner, image, view, _THRESHOLD, short_range=short_range)
        large = [one for one in found if one.face.size >= _CLOSE_UP_SHARE * min(image.shape[:2])]
        return max(large, key=lambda one: one.score, default=None)

    def _fine_steps(self, shape: tuple[int, ...], coarsest: float) -> list[float]:
        """The shrink factors, below `coarsest`, that reach down to the smallest face."""
        smallest = self._min_face or max(min(shape[:2]) * SMALLEST_SHARE, _DETECTOR_FACE)
        finest = smallest / _DETECTOR_FACE
        count = math.ceil(math.log(coarsest / finest / 1.25, _LEVEL_RATIO))
        return [finest * (coarsest / finest) ** (index / count) for index in range(count)]

    def _detect_in_level(
        self, image: Pyramid, step: float, areas: Sequence[Box]
    ) -> list[Detection]:
        if not areas:
            return []
        level, found = image.level(step), []
        for box in areas:
            left, top, right, bottom = (round(edge / step) for edge in box)
            inside = detect_in_windows(self._full_range, level[top:bottom, left:right], _THRESHOLD)
            found += [detection.placed(complex(left, top) * step, step) for detection in inside]
        return found

    def _confirm(
        self, image: Pyramid, proposals: list[Detection], known: Sequence[Box]
    ) -> list[Mesh]:
        taken = list(known)
        found = []
        proposals = sorted(proposals, key=lambda proposal: -proposal.score)
        # In rounds: where the best proposal for a place fails, the next one gets its turn.
        while proposals := [p for p in proposals if _may_be_new(p, taken)]:
            tried: list[Detection] = []
            for proposal in proposals:
                if _may_be_new(proposal, [other.box for other in tried]):
                    tried.append(proposal)
            meshes = self._settle(image, [proposal.region for proposal in tried], _HOPELESS_LOGIT)
            for proposal, mesh in zip(tried, meshes, strict=True):
                if _is_confirmed(proposal, mesh) and is_clear(mesh.box, taken):
                    found.append(mesh)
                    taken.append(mesh.box)
            proposals = [proposal for proposal in proposals if proposal not in tried]
        return found

    def _settle(
        self, image: Pyramid, regions: Sequence[Square], hopeless: float = -math.inf
    ) -> list[Mesh]:
        """Fit twice: the first fit frames the second as tracking would."""
        first = self.follow(image, regions)
        hopeful = [mesh for mesh in first if mesh.logit > hopeless]
        second = iter(self.follow(image, [mesh.region for mesh in hopeful]))
        return [next(second) if mesh in hopeful else mesh for mesh in first]


def is_clear(box: Box, others: Sequence[Box]) -> bool:
    return all(overlap(box, other) < SAME_FACE_OVERLAP for other in others)


def _exposed(image: np.ndarray) -> np.ndarray:
    """With the gamma that brings the middle of the picture to mid-grey."""
    height, width = image.shape[:2]
    middle = image[height // 4 : height - height // 4, width // 4 : width - width // 4]
    gamma = np.clip(math.log(0.5, np.clip(middle.mean() / 255, 0.02, 0.98)), 0.35, 1.5)
    return cv2.LUT(image, (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def _reframed(region: Square) -> list[Square]:
    return [Square(region.centre, region.side * change) for change in _REFRAMINGS]


def _surest(meshes: Sequence[Mesh]) -> Mesh:
    return max(meshes, key=lambda mesh: mesh.logit)


def _may_be_new(proposal: Detection, taken: Sequence[Box]) -> bool:
    """A doubtful proposal that touches a face is usually that face's forehead."""
    limit = SAME_FACE_OVERLAP if proposal.score >= _PLAUSIBLE else 0.1
    return all(overlap(proposal.box, box) < limit for box in taken)


def _is_confirmed(proposal: Detection, mesh: Mesh) -> bool:
    """The less sure the detector is, the surer the mesh must be: both half believe a skull."""
    return mesh.logit >= np.clip(6 - _LOGITS_PER_SCORE * (proposal.score - _PLAUSIBLE), 0, 13)
