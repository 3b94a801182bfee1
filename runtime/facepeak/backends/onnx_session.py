"""ONNX Runtime sessions, for the CPU and CUDA backends."""

import os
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


def open_session(path: Path, providers: list[Any], config: dict[str, str] | None = None) -> Any:
    """A session that computes on the calling thread alone, so nothing spins while idle."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    for key, value in (config or {}).items():
        options.add_session_config_entry(key, value)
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
