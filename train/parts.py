"""The parts task: the CAL loss on portraits with masks, and teachers' answers."""

from functools import reduce

import numpy as np
import torch
from torch import Tensor, nn

from facepeak import InputError
from facepeak.classes import label_classes, part_groups

from .augment.webcam import like_a_webcam
from .losses import cal_loss, cal_weights, context_loss, dice_loss, distillation_loss
from .metrics import confusion, part_scores
from .nets import resized
from .portraits import Portraits, table
from .settings import Settings
from .task import Forward, compiled, describe, predict

# Times the mean over pixels. At 100, the paper's rate saturates the sigmoids.
_PAPER_LOSS_SCALE = 10
# Edits teach what is rare, and unedited portraits the exact edges: their share rises near the end.
_PLAIN_SHARE, _LATE_PLAIN_SHARE, _LATE = 1 / 8, 1 / 2, 0.65
_CONTEXT_WEIGHT = 0.6


class PartsTask:
    def __init__(self, settings: Settings, device: torch.device) -> None:
        self._settings = settings
        self._is_paper = settings.arch == "paper"
        self._portraits = Portraits(settings, device)
        classes = self._portraits.classes
        self.spec = describe(settings, classes, self._portraits.samples)
        # The paper's net has other classes than a teacher, which only labels photos for it.
        self._teachers = [] if self._is_paper else self._portraits.teachers

        self._group_names, groups = label_classes(classes, fine=False), part_groups(classes)
        self._groups = torch.from_numpy(table(groups)).to(device)
        self._members = [
            [i for i, own in enumerate(groups) if own == g] for g in sorted(set(groups))
        ]
        weights = self._group_weights(np.bincount(groups, self._portraits.class_pixels))
        self.weights = weights[groups].to(device)
        costs = weights / weights.max() if settings.cal == "rivals" else torch.ones_like(weights)
        self._alarm_costs, self._fine_alarm_costs = costs.to(device), costs[groups].to(device)
        self._terms = compiled(settings, self._pixel_terms)

    def batch(self, done: float) -> tuple[Tensor, Tensor, Tensor]:
        """Crops for the teachers, the same as the net sees them, and their labels."""
        count, template = self._settings.batch, self.spec.info.template
        share = 1 if self._is_paper else _LATE_PLAIN_SHARE if done > _LATE else _PLAIN_SHARE
        pieces = []
        if plain := int(count * share):
            pixels, labels = self._portraits.draw_plain(plain, template)
            pieces.append((pixels, pixels, labels))
        if plain < count:
            pixels, labels = self._portraits.draw(count - plain, template)
            pieces.append((pixels, like_a_webcam(pixels), labels))
        clean, seen, labels = map(torch.cat, zip(*pieces, strict=True))
        return clean, seen, labels

    def losses(self, forward: Forward, done: float) -> dict[str, Tensor]:
        pixels, seen, labels = self.batch(done)
        answers = [teacher(pixels) for teacher in self._teachers]
        own = forward(seen)
        goals = [resized(answer["logits"], pixels.shape[-1]) for answer in answers]
        losses = self._terms(own["logits"], labels, goals)
        if answers and "context" in answers[0]:
            unexplained = context_loss(own["context"], answers[0]["context"])
            losses["context"] = _CONTEXT_WEIGHT * unexplained
        return losses

    def validate(self, net: nn.Module) -> dict[str, float]:
        count = len(self._group_names)
        matrix = np.zeros((count, count), np.int64)
        for pixels, labels in self._portraits.held_out(self.spec.info.template):
            answers = self._groups[predict(net, pixels)["logits"].argmax(1)]
            matrix += confusion(self._groups[labels].cpu().numpy(), answers.cpu().numpy(), count)
        return part_scores(matrix, self._group_names)

    def finish(self, net: nn.Module) -> None:
        """The parts net is saved as it was trained."""

    def _group_weights(self, pixels: np.ndarray) -> Tensor:
        weights = cal_weights(torch.from_numpy(pixels / pixels.sum()).float())
        for name, weight in self._settings.class_weights:
            if name not in self._group_names:
                raise InputError(
                    f"--class-weight: {name} is not among {', '.join(self._group_names)}"
                )
            weights[self._group_names.index(name)] = weight
        return weights

    def _pixel_terms(
        self, logits: Tensor, labels: Tensor, goals: list[Tensor]
    ) -> dict[str, Tensor]:
        logits = logits.float().contiguous()
        cal = cal_loss(logits, labels, self.weights, self._settings.cal)
        if self._is_paper:
            return {"cal": cal * _PAPER_LOSS_SCALE}
        terms = {"cal": cal}
        if self._settings.dice:
            terms["dice"] = self._settings.dice * self._dice(logits.softmax(1), labels)
        if goals:
            terms["teacher"] = distillation_loss(logits, reduce(torch.add, goals) / len(goals))
        return terms

    def _dice(self, fine: Tensor, labels: Tensor) -> Tensor:
        maps = fine.unbind(1)
        grouped = torch.stack(
            [reduce(torch.add, [maps[i] for i in own]) for own in self._members], 1
        )
        dice = dice_loss(grouped, self._groups[labels], self._alarm_costs)
        return dice + dice_loss(fine, labels, self._fine_alarm_costs) / 2
