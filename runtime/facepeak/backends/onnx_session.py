"""ONNX Runtime sessions, for the CPU and CUDA backends."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import BackendError, InputError


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import
    try:
        import onnxruntime
    except ImportError as error:
        raise BackendError(f"ONNX Runtime doesn't load ({error}): reinstall facepeak") from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def _share_working_memory(ort: ModuleType) -> None:
    """Nets that run in turn then reuse one arena, which stays in the processor's cache."""
    arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    with suppress(RuntimeError):  # the host program has registered its own
        ort.create_and_register_allocator(
            ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT), None
        )


def open_session(path: Path, providers: list[Any]) -> Any:
    """A session that computes on the calling thread alone, so nothing spins while idle."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    if providers == ["CPUExecutionProvider"]:
        _share_working_memory(ort)
        options.add_session_config_entry("session.use_env_allocators", "1")
    errors = ort.capi.onnxruntime_pybind11_state
    try:
        return ort.InferenceSession(str(path), options, providers=providers, enable_fallback=False)
    except (
        errors.NoSuchFile,
        errors.InvalidProtobuf,
        errors.InvalidGraph,
        errors.InvalidArgument,
    ) as error:
        raise InputError(f"{path}: not a readable ONNX model ({error})") from error
