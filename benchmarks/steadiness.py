"""python -m benchmarks.steadiness VIDEO...: the largest face with `smooth` on, against off."""

import sys
from itertools import pairwise

import numpy as np

import facepeak
from facepeak import Analyzer, Face

Sightings = dict[float, tuple[Face, np.ndarray]]  # by time, with the face's label map


def follow(analyzer: Analyzer, path: str, smooth: bool) -> Sightings:
    stream = analyzer.stream(smooth=smooth)
    return {
        frame.time: (faces[0], facepeak.label_map(frame.image.shape, faces[:1]))
        for frame in facepeak.frames(path)
        if (faces := stream.update(frame.image, frame.time))
    }


def changes(seen: Sightings) -> int:
    return sum(a.expression != b.expression for (a, _), (b, _) in pairwise(seen.values()))


def flicker(seen: Sightings) -> float:
    """The share of labelled pixels that change for a single frame."""
    maps = [labels for _, labels in seen.values()]
    triples = zip(maps, maps[1:], maps[2:], strict=False)
    count = sum(((a == c) & (a != b)).sum() for a, b, c in triples)
    return count / sum(map(np.count_nonzero, maps))


def flow_error(face: Face, exact: Face) -> tuple[float, float]:
    """The landmarks' mean distance as a share of the box's width, and the worst angle's error."""
    distance = np.linalg.norm(face.landmarks - exact.landmarks, axis=1).mean()
    turn = max(abs(getattr(face, name) - getattr(exact, name)) for name in ("yaw", "pitch", "roll"))
    return distance / (exact.box[2] - exact.box[0]), turn


if __name__ == "__main__":
    with Analyzer() as opened:
        for video in sys.argv[1:]:
            raw, shown = (follow(opened, video, smooth) for smooth in (False, True))
            errors = [flow_error(shown[time][0], raw[time][0]) for time in raw.keys() & shown]
            usual, worst = np.median(errors, axis=0), np.percentile(errors, 99, axis=0)
            print(
                f"{video}: {max(raw) - min(raw):.1f} s, "
                f"label changes {changes(raw)} → {changes(shown)}, "
                f"flicker {flicker(raw):.2%} → {flicker(shown):.2%}, "
                f"landmarks off by {usual[0]:.1%} (99th percentile {worst[0]:.1%}), "
                f"pose by {usual[1]:.1f}° ({worst[1]:.1f}°)"
            )
