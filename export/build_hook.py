"""Hatch build hook: take MediaPipe's face models from its official wheel and convert them."""

import hashlib
import runpy
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

VERSION = "0.10.21"
SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
DETECTOR_OUTPUTS = {"boxes": 16, "logits": 1}
# name: (file in the wheel, darkest pixel's value, outputs, whether it takes any input size)
MODELS = {
    "short_range": ("face_detection/face_detection_short_range", -1, DETECTOR_OUTPUTS, False),
    "full_range": ("face_detection/face_detection_full_range_sparse", -1, DETECTOR_OUTPUTS, True),
    "landmarks": ("face_landmark/face_landmark", 0, {"points": 3, "presence": 1}, False),
}


def download_wheel(folder: str) -> Path:
    """Fetch the same file on every host; it is only read, never installed."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
    target = ["--python-version", "3.11", "--platform", "manylinux_2_28_x86_64"]
    subprocess.run([*command, *target, f"mediapipe=={VERSION}"], check=True)
    wheel = next(Path(folder).glob("*.whl"))
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != SHA256:
        raise RuntimeError(f"{wheel.name} is not the official file: its SHA-256 differs")
    return wheel


class MediaPipeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name != "wheel":
            return
        translator = runpy.run_path(f"{self.root}/export/tflite_graph.py")["Translator"]
        out = Path(self.root, "assets", "mediapipe")
        out.mkdir(exist_ok=True)
        with (
            tempfile.TemporaryDirectory() as folder,
            zipfile.ZipFile(download_wheel(folder)) as wheel,
        ):
            (out / "LICENSE").write_bytes(wheel.read(f"mediapipe-{VERSION}.dist-info/LICENSE"))
            for name, (member, *layout) in MODELS.items():
                flatbuffer = wheel.read(f"mediapipe/modules/{member}.tflite")
                model = translator(flatbuffer).translate(*layout)
                (out / f"{name}.onnx").write_bytes(model.SerializeToString())
