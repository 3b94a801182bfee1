"""The programs that we compare against."""

import subprocess
import warnings
from pathlib import Path

import numpy as np
from facepeak.app.bench import time_call

from facepeak.backends.onnx_session import open_session


def time_fer(python: Path, clip: list[np.ndarray], folder: Path) -> float:
    np.save(folder / "clip.npy", clip)
    command = [python, Path(__file__).with_name("fer_peer.py"), folder / "clip.npy"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr[-2000:])
    return float(result.stdout.split()[-1])


def time_resnet_trunk(folder: Path) -> float:
    """The larger part of BiSeNet. Its weights are random, which doesn't change its speed."""
    import torch
    import torchvision

    trunk = torch.nn.Sequential(*list(torchvision.models.resnet18().children())[:-2]).eval()
    image = torch.rand(1, 3, 512, 512)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(trunk, (image,), folder / "trunk.onnx", input_names=["x"], verbose=False)
    session = open_session(folder / "trunk.onnx", ["CPUExecutionProvider"])
    return time_call(lambda: session.run(None, {"x": image.numpy()}))
