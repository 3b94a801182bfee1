"""Recognises the data sets under a folder."""

import hashlib
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from facepeak import EXPRESSIONS, InputError
from facepeak.storage import cache_folder

from . import clips, masks, stills
from .sample import Sample, entries, expression_name, folders, pictures

Loader = Callable[[Path], list[Sample]]

_DEPTH = 3  # wrapper folders to look through
_MARKERS: dict[str, Loader] = {
    "celeba-hq-img": masks.celebamask_hq,
    "celebamask-hq-mask-anno": masks.celebamask_hq,
    "lfw_funneled": masks.lfw,
    "parts_train.txt": masks.lfw,
    "fer2013new.csv": stills.ferplus,
    "fer2013.csv": stills.ferplus,
    "fer2013train": stills.ferplus,
    "cohn-kanade-images": clips.ck_plus,
    "originalimg": clips.oulu_casia,
    "smiling": stills.london,
    "masks": masks.mask_folders,
}


def find_samples(roots: Iterable[Path]) -> list[Sample]:
    samples = []
    for root in roots:
        found = _search(root.resolve(), _DEPTH) or clips.sequence_folders(root.resolve())
        if not found:
            raise InputError(f"{root}: holds no data set in a layout that docs/training.md lists")
        samples += found
    return samples


def _search(folder: Path, depth: int) -> list[Sample]:
    if loader := _loader(folder):
        return loader(folder)
    if not depth:
        return []
    inner = folders(folder)
    unpacked = {path.name for path in inner}
    archives = [p for p in entries(folder) if p.suffix == ".zip" and p.stem not in unpacked]
    return [s for path in (*inner, *map(_unpack, archives)) for s in _search(path, depth - 1)]


def _loader(folder: Path) -> Loader | None:
    names = [path.name.lower() for path in entries(folder)]
    for marker, loader in _MARKERS.items():
        if marker in names:
            return loader
    if (folder / "train" / "images").is_dir() or (folder / "val" / "images").is_dir():
        return masks.mask_folders
    if any(clips.RAVDESS_ACTOR.fullmatch(name) for name in names):
        return clips.ravdess
    subjects = [subject for subject in folders(folder) if not _is_london(subject)]
    takes = (take for subject in subjects for take in folders(subject))
    if any(expression_name(take.name) in EXPRESSIONS and pictures(take) for take in takes):
        return clips.sequence_folders
    return None


def _is_london(folder: Path) -> bool:
    return {path.name for path in folders(folder)} == {"neutral", "smiling"}


def _unpack(archive: Path) -> Path:
    status = archive.stat()
    key = hashlib.sha256(f"{archive}{status.st_size}{status.st_mtime_ns}".encode()).hexdigest()
    target = cache_folder("unpacked") / key[:16] / archive.stem
    if not target.is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as draft:
            try:
                with zipfile.ZipFile(archive) as opened:
                    opened.extractall(Path(draft, archive.stem))
            except zipfile.BadZipFile as error:
                raise InputError(f"{archive}: {error}") from error
            with suppress(OSError):  # another process got there first
                Path(draft, archive.stem).rename(target)
    return target
