"""python -m benchmarks.browser: the frames that the live page really shows, and how late."""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import psutil
from facepeak.app.bench import sample_clip, there_and_back

import facepeak

from .rig import chromium, running_app, write_video

# A frame counts once the browser begins to paint it. One that is replaced before then doesn't.
_COUNTER = """
window.shown = [];
let waiting = null;
document.addEventListener("facepeak-frame", ({ detail }) => {
  if (!waiting) requestAnimationFrame(() => {
    shown.push([performance.now() - waiting.captured, waiting.faces]);
    waiting = null;
  });
  waiting = detail;
});
"""
_WARM_UP_MS = 5000


def fitted(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Scaled to fill the size, and trimmed about its centre."""
    scale = max(width / image.shape[1], height / image.shape[0])
    image = cv2.resize(
        image,
        None,
        fx=scale,
        fy=scale,
        interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC,
    )
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return np.ascontiguousarray(image[top : top + height, left : left + width])


def load_clip(video: Path | None, width: int, height: int) -> list[np.ndarray]:
    if video is None:
        return sample_clip(width, height)
    return [fitted(frame.image, width, height) for frame in islice(facepeak.frames(video), 60)]


def measure_live(clip: list[np.ndarray], seconds: int, rounds: int = 1) -> list[str]:
    lines = []
    with tempfile.TemporaryDirectory() as folder, running_app() as (url, app):
        camera = write_video(
            Path(folder, "camera.y4m"),
            there_and_back(clip, 2 * len(clip) - 2),
            codec="wrapped_avframe",
        )
        with chromium(camera) as browser:
            page = browser.new_page(permissions=["camera"])
            page.add_init_script(_COUNTER)
            page.goto(url)
            page.wait_for_function("shown.length > 0")
            page.wait_for_timeout(_WARM_UP_MS)
            for _ in range(rounds):
                began = page.evaluate("(shown = [], performance.now())")
                page.wait_for_timeout(1000 * seconds)
                ended, shown, heap = page.evaluate(
                    "[performance.now(), shown, performance.memory.usedJSHeapSize]"
                )
                latencies, faces = np.array(shown).T
                lines.append(
                    f"{1000 * np.count_nonzero(faces) / (ended - began):.1f} FPS, "
                    f"{np.percentile(latencies, 95):.0f} ms at the 95th percentile, "
                    f"server {psutil.Process(app.pid).memory_info().rss / 1e6:.0f} MB, page {heap / 1e6:.0f} MB"
                )
    return lines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "video", type=Path, nargs="?", help="by default, the sample photo in motion"
    )
    parser.add_argument(
        "--size", type=int, nargs=2, default=(640, 480), metavar=("WIDTH", "HEIGHT")
    )
    parser.add_argument("--seconds", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    print(
        *measure_live(load_clip(options.video, *options.size), options.seconds, options.rounds),
        sep="\n",
    )
