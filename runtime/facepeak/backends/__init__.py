"""Chooses a backend and loads nets on it."""

import logging
from collections.abc import Mapping
from pathlib import Path

from ..errors import BackendError
from .base import Backend, Pending, Runner
from .cpu import CpuBackend
from .driver import require_gpu

__all__ = ["BACKENDS", "Backend", "Pending", "Runner", "load_nets"]

BACKENDS = ("auto", "cpu", "cuda", "tensorrt")
_log = logging.getLogger("facepeak")


def load_nets(
    name: str, paths: Mapping[str, Path], threads: int | None
) -> tuple[Backend, dict[str, Runner]]:
    """All the nets on one backend. Only `auto` ever moves on to another."""
    if name not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}; got {name!r}")
    if name == "auto":
        for faster in ("tensorrt", "cuda"):
            try:
                return load_nets(faster, paths, threads)
            except BackendError as error:
                _log.info("passing over %s: %s", faster, error)
        name = "cpu"
    backend = create_backend(name, threads)
    try:
        return backend, {net: backend.load(path) for net, path in paths.items()}
    except BaseException:
        backend.close()
        raise


def create_backend(name: str, threads: int | None = None) -> Backend:
    if name == "cpu":
        return CpuBackend(threads)
    require_gpu(name)  # first, so that a machine without a GPU imports none of NVIDIA's libraries
    if name == "cuda":
        from .cuda import CudaBackend

        return CudaBackend()
    from .tensorrt import TensorRtBackend

    return TensorRtBackend()
