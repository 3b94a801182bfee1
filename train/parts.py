"""The parts task: portraits with masks, and the CAL loss."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from facepeak import FINE_PARTS, PARTS, InputError
from facepeak.classes import label_classes, part_groups

from .augment.random import uniform
from .augment.scenes import rebuild
from .augment.views import Jitter, Tiles, is_mirrored, random_views
from .augment.webcam import like_a_webcam
from .data.catalogue import find_samples
from .data.masks import LFW_CLASSES
from .data.sample import UNKNOWN, Sample
from .data.tiles import PARTS_TILES, load_tiles
from .losses import cal_loss, cal_weights, dice_loss
from .metrics import confusion, part_scores
from .pseudo_labels import label_with_teacher
from .settings import Settings
from .task import Forward, compiled, describe, draw_from, indices, predict
from .weights import weights_path

_JITTER = Jitter(degrees=15, zoom=0.14, shift=0.04, stretch=0.04, flip=0.5)
_PAPER_JITTER = Jitter(degrees=10, zoom=0.06, shift=0.03)
# Times the mean over pixels. At 100, the paper's rate saturates the sigmoids.
_PAPER_LOSS_SCALE = 10
_TEACHER_LABELLED_SHARE = 0.27
_CLIP_FRAME_STRIDE = 12
_WORN_PIXELS = 400  # in a tile, for someone to count as wearing a part


class PartsTask:
    def __init__(self, settings: Settings, device: torch.device) -> None:
        self._settings = settings
        self._is_paper = settings.arch == "paper"
        everything = [sample for sample in find_samples(settings.data) if sample.split != "test"]
        samples = _fully_labelled(everything, settings)
        classes = samples[0].mask_classes
        arrays = load_tiles(samples, PARTS_TILES)
        labelled = len(samples)
        if settings.teachers and (extra := _unlabelled(everything, set(samples))):
            teacher = weights_path(settings.teachers[0], "parts")
            taught = label_with_teacher(teacher, extra, classes, device)
            arrays = {name: np.concatenate([arrays[name], taught[name]]) for name in arrays}
            samples = samples + extra
        if self._is_paper and classes == FINE_PARTS:
            arrays["masks"] = _table(part_groups(classes)).astype(np.uint8)[arrays["masks"]]
            classes = PARTS

        self.spec = describe(settings, classes, samples)
        self._tiles = Tiles(arrays, device)
        self._valid = indices((s.split == "valid" for s in samples), device)
        training = np.array([sample.split == "train" for sample in samples])
        areas = np.stack([np.bincount(mask.ravel(), minlength=256) for mask in arrays["masks"]])
        self._wearers = {}
        if classes == FINE_PARTS:
            worn = {
                p: training & (areas[:, classes.index(p)] > _WORN_PIXELS)
                for p in ("glasses", "hat")
            }
            self._wearers = {part: indices(on, device) for part, on in worn.items() if on.any()}
        # Wearers of the two rare parts are drawn three times as often.
        drawn = torch.cat(
            [indices(training, device), *self._wearers.values(), *self._wearers.values()]
        )
        self._labelled, self._taught = drawn[drawn < labelled], drawn[drawn >= labelled]

        self._group_names, groups = label_classes(classes, fine=False), part_groups(classes)
        self._groups = torch.from_numpy(_table(groups)).to(device)
        self._members = [
            [i for i, own in enumerate(groups) if own == g] for g in sorted(set(groups))
        ]
        self._mirrored = torch.from_numpy(_table(_mirror_classes(classes))).to(device)
        pixels = np.bincount(
            groups, areas[:labelled][training[:labelled], : len(classes)].sum(axis=0)
        )
        weights = cal_weights(torch.from_numpy(pixels / pixels.sum()).float())
        for name, weight in settings.class_weights:
            if name not in self._group_names:
                raise InputError(
                    f"--class-weight: {name} is not among {', '.join(self._group_names)}"
                )
            weights[self._group_names.index(name)] = weight
        self.weights = weights[groups].to(device)
        costs = weights / weights.max() if settings.cal == "rivals" else torch.ones_like(weights)
        self._alarm_costs, self._fine_alarm_costs = costs.to(device), costs[groups].to(device)
        self._terms = compiled(settings, self._loss_terms)

    def batch(self) -> tuple[Tensor, Tensor]:
        count = self._settings.batch
        taught = round(count * _TEACHER_LABELLED_SHARE) if len(self._taught) else 0
        index = draw_from(self._labelled, count - taught)
        if taught:
            index = torch.cat([index, draw_from(self._taught, taught)])
        views = random_views(
            index, self.spec.info.template, _PAPER_JITTER if self._is_paper else _JITTER
        )
        pixels, labels = self._crops(index, views)
        if self._is_paper:
            return pixels, labels

        def donors(chosen: Tensor, part: str) -> tuple[Tensor, Tensor]:
            own = views[chosen]
            if part == "hat":  # wider or taller, for more shapes than there are hats
                own = own * uniform(chosen, 0.85, 1.1, 2)[..., 0]
            return self._crops(draw_from(self._wearers[part], len(chosen)), own)

        if self.spec.info.classes == FINE_PARTS:
            pixels, labels = rebuild(pixels, labels, donors, set(self._wearers))
        return like_a_webcam(pixels), labels

    def losses(self, forward: Forward) -> dict[str, Tensor]:
        pixels, labels = self.batch()
        return self._terms(forward(pixels), labels)

    def _loss_terms(self, logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
        logits = logits.float().contiguous()
        cal = cal_loss(logits, labels, self.weights, self._settings.cal)
        if self._is_paper:
            return {"cal": cal * _PAPER_LOSS_SCALE}
        if not self._settings.dice:
            return {"cal": cal}
        fine = logits.softmax(1)
        maps = fine.unbind(1)
        grouped = torch.stack(
            [reduce(torch.add, [maps[i] for i in own]) for own in self._members], 1
        )
        dice = dice_loss(grouped, self._groups[labels], self._alarm_costs)
        dice = dice + dice_loss(fine, labels, self._fine_alarm_costs) / 2
        return {"cal": cal, "dice": self._settings.dice * dice}

    def validate(self, net: nn.Module) -> dict[str, float]:
        count = len(self._group_names)
        matrix = np.zeros((count, count), np.int64)
        for index in self._valid.split(32) if len(self._valid) else ():
            pixels, labels = self._crops(
                index, random_views(index, self.spec.info.template, Jitter())
            )
            truth, answers = self._groups[labels], self._groups[predict(net, pixels).argmax(1)]
            matrix += confusion(truth.cpu().numpy(), answers.cpu().numpy(), count)
        return part_scores(matrix, self._group_names)

    def finish(self, net: nn.Module) -> None:
        """The parts net is saved as it was trained."""

    def _crops(self, index: Tensor, views: Tensor) -> tuple[Tensor, Tensor]:
        grid = self._tiles.grid(index, views, self.spec.info.template.size)
        labels = self._tiles.labels(index, grid)
        labels = torch.where(is_mirrored(views)[:, None, None], self._mirrored[labels], labels)
        return self._tiles.pixels(index, grid), labels


def _fully_labelled(samples: list[Sample], settings: Settings) -> list[Sample]:
    """LFW's three coarse classes are trained on directly only when there is nothing finer."""
    masked = [sample for sample in samples if sample.mask]
    chosen = [sample for sample in masked if sample.mask_classes != LFW_CLASSES] or masked
    folders = ", ".join(map(str, settings.data))
    if not any(sample.split == "train" for sample in chosen):
        raise InputError(f"{folders}: holds no training images with masks")
    if len({sample.mask_classes for sample in chosen}) > 1:
        raise InputError(f"{folders}: the data sets here have different classes")
    return chosen


def _unlabelled(samples: list[Sample], labelled: set[Sample]) -> list[Sample]:
    """Photos for the teacher to label, and a few frames of clips for their open mouths."""
    rest = [s for s in samples if s.split == "train" and s not in labelled and not s.is_face_box]
    return [s for s in rest if not s.clip] + [s for s in rest if s.clip][::_CLIP_FRAME_STRIDE]


def _table(values: Sequence[int]) -> np.ndarray:
    """A lookup table for mask values that leaves UNKNOWN as it is."""
    return np.array([*values, *[UNKNOWN] * (256 - len(values))])


def _mirror_classes(classes: Sequence[str]) -> list[int]:
    swap = {"left": "right", "right": "left"}
    names = ["_".join(swap.get(word, word) for word in name.split("_")) for name in classes]
    return [classes.index(name) if name in classes else i for i, name in enumerate(names)]
