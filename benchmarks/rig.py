"""Starts the app, and Chromium with a fake camera. The browser tests use this too."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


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
