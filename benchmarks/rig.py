"""Starts the app, and Chromium with a fake camera. The browser tests use this too."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from playwright.sync_api import Browser, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


def write_video(
    path: Path, images: Iterable[np.ndarray], fps: int = 30, codec: str = "libx264", **options: str
) -> Path:
    with av.open(str(path), "w") as output:
        stream: Any = output.add_stream(codec, rate=fps, options=options)
        for index, image in enumerate(images):
            if not index:
                stream.height, stream.width = image.shape[:2]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        output.mux(stream.encode(None))
    return path


@contextmanager
def running_app(*options: str, **environment: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    command = [sys.executable, "-m", "facepeak.app", "--no-browser", "--port", "0", *options]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as app:
        try:
            url = re.search(r"https?://\S+", app.stdout.readline() if app.stdout else "")
            if not url:
                raise RuntimeError("the app did not start")
            yield url[0], app
        finally:
            app.terminate()


@contextmanager
def chromium(camera: Path | None) -> Iterator[Browser]:
    """`camera` is a .y4m file. Pages must be granted the camera permission."""
    flags = ["--disable-gpu", "--disable-quic"]
    if camera:
        flags += [
            "--use-fake-device-for-media-stream",
            f"--use-file-for-fake-video-capture={camera}",
        ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
