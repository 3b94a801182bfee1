"""The training loop: one process or many, resumable, with curves for TensorBoard."""

import copy
import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import get_ema_multi_avg_fn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from .checkpoint import read_checkpoint, write_checkpoint
from .optimiser import make_optimiser, schedule
from .settings import Settings
from .task import Task, compiled, predict
from .weights import save_net, start_from, weights_path

_CHECKPOINT_SECONDS = 30
_LOG_STEPS = 25


def training_device() -> torch.device:
    """This process's device. Under torchrun, it also joins the other processes."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if "RANK" in os.environ and not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def fit(make_task: Callable[[Settings, torch.device], Task], settings: Settings) -> nn.Module:
    """Train, or go on from the checkpoint. Returns the averaged net."""
    settings = settings.completed()
    device = training_device()
    together = distributed.is_initialized()
    rank, processes = (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)
    saved = read_checkpoint(settings)
    task = make_task(replace(settings, batch=math.ceil(settings.batch / processes)), device)

    torch.manual_seed(settings.seed)
    net = task.spec.build(pretrained=settings.pretrained and not settings.init and not saved)
    if settings.init and not saved:
        start_from(net, task.spec, weights_path(settings.init, settings.task))
    net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = copy.deepcopy(net).eval()
    optimiser = make_optimiser(net, settings)
    stateful: dict[str, Any] = {"net": net, "average": average, "optimiser": optimiser}
    step, seconds, history = 0, 0.0, []
    if saved:
        step, seconds, history = saved["step"], saved["seconds"], saved["history"]
        for name, holder in stateful.items():
            holder.load_state_dict(saved[name])
    forward = partial(
        predict, compiled(settings, DistributedDataParallel(net) if together else net)
    )
    live, averaged = (
        [t for t in m.state_dict().values() if t.is_floating_point()] for m in (net, average)
    )

    def progress() -> float:
        if not settings.minutes:
            return step / settings.steps
        shared = [seconds / 60 / settings.minutes]
        if together:
            distributed.broadcast_object_list(shared)
        return shared[0]

    curves = (
        None
        if rank
        else SummaryWriter(settings.out / "curves" / settings.task, purge_step=step + 1)
    )
    total = None if settings.minutes else settings.steps
    bar = tqdm(desc=settings.task, total=total, initial=step, disable=bool(rank), mininterval=2)
    last_saved, first_step = seconds, step + 1
    done = progress()
    while done < 1:
        began = time.monotonic()
        # Seeded by step, so that a resumed run draws the batches that it would have drawn.
        torch.manual_seed(hash((settings.seed, step, rank)) % 2**63)
        for group in optimiser.param_groups:
            group["lr"] = group["peak_lr"] * schedule(done, settings)
        losses = task.losses(forward)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        if settings.arch != "paper":
            nn.utils.clip_grad_norm_(net.parameters(), 5.0)
        optimiser.step()
        step += 1
        decay = 0.0 if settings.arch == "paper" else min(0.998, step / (step + 20))
        get_ema_multi_avg_fn(decay)(averaged, live, step)
        seconds += time.monotonic() - began if step > first_step else 0  # the first step compiles
        before, done = done, progress()
        bar.update()
        if not curves:
            continue

        if step % _LOG_STEPS == 0 or done >= 1:
            values = {name: loss.item() for name, loss in losses.items()}
            if not all(map(math.isfinite, values.values())):
                raise FloatingPointError(f"the loss is {values} at step {step}: try a lower --lr")
            bar.set_postfix(values, refresh=False)
            for name, value in values.items():
                curves.add_scalar(f"loss/{name}", value, step)
        if int(done * settings.validations) > int(before * settings.validations) or done >= 1:
            with torch.no_grad():
                scores = task.validate(average)
            history.append({"step": step, **scores})
            for name, value in scores.items():
                curves.add_scalar(f"valid/{name}", value, step)
            bar.write(
                " ".join(
                    [f"step {step}", *(f"{k} {v:.1f}" for k, v in scores.items() if "/" not in k)]
                )
            )
            if settings.snapshots:
                save_net(settings.out / f"step-{step}", average, task.spec, settings.recipe())
        if seconds - last_saved > _CHECKPOINT_SECONDS or done >= 1:
            state = {name: holder.state_dict() for name, holder in stateful.items()}
            write_checkpoint(
                settings, state | {"step": step, "seconds": seconds, "history": history}
            )
            last_saved = seconds
    bar.close()

    task.finish(average)
    if curves:
        curves.close()
        save_net(settings.out, average, task.spec, settings.recipe() | {"steps": step})
        (settings.out / f"{settings.task}-history.json").write_text(json.dumps(history, indent=1))
    return average
