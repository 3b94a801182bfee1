"""Run by the Python of fer's own venv: prints its mean milliseconds a frame."""

import sys
import time

import numpy as np
from fer.fer import FER

frames = np.ascontiguousarray(np.load(sys.argv[1])[..., ::-1])
detector = FER()
if not all(detector.detect_emotions(frame) for frame in frames[:3]):
    sys.exit("fer finds no face in this clip, so its time would not be comparable")
began = time.perf_counter()
for frame in frames:
    detector.detect_emotions(frame)
print(1000 * (time.perf_counter() - began) / len(frames))
