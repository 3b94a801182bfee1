"""A private folder for uploads and results, swept as they age and removed at exit."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

KEEP_SECONDS = 3600
_SWEEP_SECONDS = 60


def sweep(folder: Path) -> None:
    for entry in folder.iterdir():
        with suppress(OSError):
            newest = max(path.stat().st_mtime for path in (entry, *entry.rglob("*")))
            if time.time() - newest > KEEP_SECONDS:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    stopped = threading.Event()

    def keep_sweeping() -> None:
        while not stopped.wait(_SWEEP_SECONDS):
            sweep(Path(folder))

    with tempfile.TemporaryDirectory(prefix="facepeak-", ignore_cleanup_errors=True) as folder:
        threading.Thread(target=keep_sweeping, daemon=True).start()
        try:
            yield Path(folder).resolve()
        finally:
            stopped.set()
