"""python -m benchmarks.steadiness VIDEO...: what smoothing does to the largest face."""

import sys
from itertools import pairwise

import numpy as np

import facepeak


def measure(analyzer: facepeak.Analyzer, path: str, smooth: bool) -> tuple[float, int, float]:
    """Seconds with a face, changes of its expression, and the share of its pixels that flicker."""
    stream = analyzer.stream(smooth=smooth)
    seen = [
        (frame.time, faces[0].expression, facepeak.label_map(frame.image.shape, faces[:1]))
        for frame in facepeak.frames(path)
        if (faces := stream.update(frame.image, frame.time))
    ]
    times, names, maps = zip(*seen, strict=True)
    # A pixel flickers if it changes for a single frame.
    flicker = sum(
        ((a == c) & (a != b)).sum() for a, b, c in zip(maps, maps[1:], maps[2:], strict=False)
    )
    labelled = sum(map(np.count_nonzero, maps))
    return times[-1] - times[0], sum(a != b for a, b in pairwise(names)), flicker / labelled


if __name__ == "__main__":
    with facepeak.Analyzer() as opened:
        for video in sys.argv[1:]:
            (seconds, *raw), (_, *shown) = (
                measure(opened, video, smooth) for smooth in (False, True)
            )
            print(
                f"{video}: {seconds:.1f} s, label changes {raw[0]} → {shown[0]}, "
                f"flicker {raw[1]:.2%} → {shown[1]:.2%}"
            )
