"""Drops the parts net's most redundant channels, and refits the layers that read them.

This is Optimal Brain Surgeon (Hassibi and Stork, 1993) on whole channels, one layer at a time.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from facepeak import InputError

from .augment.webcam import like_a_webcam
from .portraits import Portraits
from .settings import Settings
from .weights import load_net, save_net, take_shapes, weights_path

_BATCHES, _BATCH = 24, 16
_STEM_SHARE, _HIDDEN_SHARE = 1 / 2, 2 / 3
_RIDGE = 1e-4


@torch.no_grad()
def slim(data: Sequence[Path], init: Path, out: Path) -> None:
    path = weights_path(init, "parts")
    net, spec = load_net(path)
    if spec.arch != "small":
        raise InputError(f"{path}: only a net of --arch small can be slimmed")
    settings = Settings("parts", tuple(data), out, init=init)
    torch.manual_seed(0)
    portraits = Portraits(settings, torch.device("cpu"))
    crops = [like_a_webcam(portraits.draw(_BATCH, spec.info.template)[0]) for _ in range(_BATCHES)]
    for writers, reader, norm, share in _sites(net.get_submodule("trunk")):
        mean, covariance = _input_moments(net, reader, crops)
        count = max(1, round(share * reader.in_channels / 16)) * 16  # whole SIMD blocks
        kept = _refit(reader, norm, mean, covariance, count)
        tensors = writers.state_dict()
        take_shapes(writers, {name: t[kept] if t.ndim else t for name, t in tensors.items()})
    save_net(out, net, spec, {"init": init.name, "slimmed": True})


def _sites(trunk: Any) -> Iterator[tuple[nn.Module, nn.Conv2d, nn.BatchNorm2d, float]]:
    """The layers that make some channels, the layer that reads them, and the share to keep."""
    first = trunk.stages[0][0]
    yield trunk.stem, first.conv, first.bn1, _STEM_SHARE
    for block in trunk.modules():
        if getattr(block, "has_skip", False):  # the others change the scale, and bear less
            writers = nn.ModuleList([block.pw_exp, block.dw_mid])
            yield writers, block.pw_proj.conv, block.pw_proj.bn, _HIDDEN_SHARE


def _input_moments(net: nn.Module, layer: Any, crops: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean and covariance of the patches that the layer reads."""
    rows = []

    def note(_: nn.Module, inputs: tuple[Tensor]) -> None:
        patches = functional.unfold(inputs[0], layer.kernel_size, 1, layer.padding, layer.stride)
        rows.append(patches[..., :: 1 + patches.shape[-1] // 150].mT.flatten(0, 1))

    with layer.register_forward_pre_hook(note):
        for pixels in crops:
            net(pixels)
    samples = torch.cat(rows).double()
    return samples.mean(0), samples.T.cov()


def _refit(layer: nn.Conv2d, norm: Any, mean: Tensor, covariance: Tensor, count: int) -> Tensor:
    """Leaves the layer `count` input channels that give nearly its old output, and marks them."""
    channels, taps = layer.in_channels, len(mean) // layer.in_channels
    ridge = _RIDGE * covariance.diag().mean() * torch.eye(len(mean))
    inverse = torch.linalg.inv(covariance + ridge)
    gains = (norm.weight / (norm.running_var + norm.eps).sqrt())[:, None]
    weights = before = layer.weight.flatten(1).double()
    kept = torch.ones(channels, dtype=torch.bool)
    for _ in range(channels - count):
        blocks = inverse.reshape(channels, taps, channels, taps).diagonal(0, 0, 2).permute(2, 0, 1)
        own = (weights * gains).unflatten(1, (channels, taps)).transpose(0, 1)[kept]
        errors = (own @ torch.linalg.inv(blocks[kept]) * own).sum((1, 2))
        dropped = int(kept.nonzero()[errors.argmin()])
        columns = slice(dropped * taps, (dropped + 1) * taps)
        spread = torch.linalg.solve(inverse[columns, columns], inverse[columns])
        weights = weights - weights[:, columns] @ spread
        inverse = inverse - inverse[:, columns] @ spread
        kept[dropped] = False
    norm.running_mean += (weights - before) @ mean
    take_shapes(layer, {"weight": weights.float().reshape_as(layer.weight)[:, kept]})
    return kept
