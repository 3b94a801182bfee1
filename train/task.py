"""What the training loop needs from a task, and what the two tasks share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from facepeak import InputError
from facepeak.alignment import Template
from facepeak.models import ModelInfo

from .data.sample import Sample
from .settings import Settings
from .weights import TEMPLATES, NetSpec, load_net, read_spec, weights_path

Forward = Callable[[Tensor], Any]

_NON_COMMERCIAL_DATA = {"CelebAMask-HQ", "LFW", "FER+", "RAVDESS", "CK+", "Oulu-CASIA"}


class Task(Protocol):
    spec: NetSpec

    def losses(self, forward: Forward) -> dict[str, Tensor]:
        """Draw a random batch, call `forward` once, and return the terms to add up."""

    def validate(self, net: nn.Module) -> dict[str, float]: ...

    def finish(self, net: nn.Module) -> None:
        """Last changes before the net is saved."""


def describe(settings: Settings, classes: Sequence[str], samples: Iterable[Sample]) -> NetSpec:
    # A net inherits the data, and so the terms, of those that it starts or learns from.
    runs = filter(None, (settings.init, *settings.teachers))
    parents = [read_spec(weights_path(run, settings.task)).info for run in runs]
    inherited = {name for parent in parents for name in parent.training_data.split(", ")}
    sources = sorted({sample.source for sample in samples} | inherited)
    restricted = _NON_COMMERCIAL_DATA.intersection(sources)
    licence = "non-commercial use only" if restricted else "as the training data's terms allow"
    usual = TEMPLATES[settings.task, settings.arch]
    size = usual.size if settings.arch == "paper" else settings.size or usual.size
    template = Template(size, usual.scale, usual.down)
    info = ModelInfo(settings.task, tuple(classes), template, ", ".join(sources), licence)
    return NetSpec(info, settings.arch, settings.hidden)


def predict(net: Forward, pixels: Tensor) -> Any:
    """A forward pass, in bfloat16 on a GPU that has it."""
    fast = pixels.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    with torch.autocast(pixels.device.type, torch.bfloat16, enabled=fast):
        return net(pixels.contiguous(memory_format=torch.channels_last))


def compiled(settings: Settings, function: Any) -> Any:
    return torch.compile(function, dynamic=False) if settings.compile else function


def load_teachers(
    settings: Settings, classes: Sequence[str], device: torch.device
) -> list["Teacher"]:
    paths = [weights_path(folder, settings.task) for folder in settings.teachers]
    teachers = [Teacher(path, settings, device) for path in paths]
    for path, teacher in zip(paths, teachers, strict=True):
        if teacher.info.classes != tuple(classes):
            raise InputError(f"{path}: this teacher has other classes than the training data")
    return teachers


class Teacher:
    """A trained net that answers for crops of any size."""

    def __init__(self, path: Path, settings: Settings, device: torch.device) -> None:
        self.net, spec = load_net(path)
        self.info = spec.info
        self.net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._forward = compiled(settings, self.net.requires_grad_(False))

    def __call__(self, pixels: Tensor) -> dict[str, Tensor]:
        return predict(self._forward, resized(pixels, self.info.template.size))


def resized(maps: Tensor, size: int) -> Tensor:
    return maps if maps.shape[-1] == size else functional.interpolate(maps, size, mode="bilinear")


def indices(flags: Iterable[bool], device: torch.device) -> Tensor:
    chosen = [index for index, flag in enumerate(flags) if flag]
    return torch.tensor(chosen, dtype=torch.long, device=device)


def draw_from(pool: Tensor, count: int) -> Tensor:
    return pool[torch.randint(len(pool), (count,), device=pool.device)]
