"""Asks the NVIDIA driver what it has, without loading any larger library."""

import ctypes
import sys
from dataclasses import dataclass

from ..errors import BackendError

_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str
    cuda_version: str  # the newest that the driver supports


def first_gpu() -> Gpu:
    """The first visible GPU; BackendError says why there is none."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise BackendError("no NVIDIA driver is installed") from None
    device = ctypes.c_int()
    if status := driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        raise BackendError(f"the NVIDIA driver finds no usable GPU (CUDA error {status})")
    name, number = ctypes.create_string_buffer(256), ctypes.c_int()
    driver.cuDeviceGetName(name, len(name), device)
    capability = []
    for attribute in _CAPABILITY_ATTRIBUTES:
        driver.cuDeviceGetAttribute(ctypes.byref(number), attribute, device)
        capability.append(str(number.value))
    driver.cuDriverGetVersion(ctypes.byref(number))
    version = f"{number.value // 1000}.{number.value % 1000 // 10}"
    return Gpu(name.value.decode(), ".".join(capability), version)


def require_gpu(backend: str) -> None:
    try:
        first_gpu()
    except BackendError as error:
        raise BackendError(
            f"the {backend} backend can't run: {error}. "
            "It needs an NVIDIA GPU with driver 580 or later; without one, use the cpu backend"
        ) from None
