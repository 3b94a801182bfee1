"""The interface that every backend implements."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

Pending = Callable[[], list[np.ndarray]]

MAX_GPU_BATCH = 32  # longer batches run in pieces
# A graph with a free height and width is given multiples of SIZE_STEP up to MAX_SIZE.
SIZE_STEP, MAX_SIZE = 32, 768


class Runner(Protocol):
    """One net. Safe to share between threads."""

    @property
    def metadata(self) -> Mapping[str, str]: ...

    @property
    def size_step(self) -> int:
        """A multiple of SIZE_STEP. It is larger where each new size is costly to prepare."""

    def start(self, images: np.ndarray) -> Pending:
        """Begin on a batch of any length (uint8, N×H×W×3, RGB).

        Call the result, once, to wait for the outputs; they are the caller's to keep.
        Nets that were started before either is waited for can run side by side.
        """


class Backend(Protocol):
    name: str

    def load(self, path: Path) -> Runner: ...

    def close(self) -> None: ...


def split_batch(images: np.ndarray, length: int) -> list[np.ndarray]:
    return [images[first : first + length] for first in range(0, len(images), length)]


def join_batches(batches: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """The outputs of a batch that ran in pieces."""
    if len(batches) == 1:
        return list(batches[0])
    return [np.concatenate(pieces) for pieces in zip(*batches, strict=True)]
