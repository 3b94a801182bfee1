"""python -m export: the arguments, and which function each command calls."""

import argparse
from pathlib import Path

from facepeak.train.command import run_command

from facepeak.backends import BACKENDS
from facepeak.models import model_paths
from facepeak.storage import atomic

from .gpu_report import report_gpu
from .parity import ParityError, check_parity
from .trtexec import run_trtexec


def main() -> int:
    return run_command(_parser(), "`train` or `tensorrt`", ParityError)


def _export_onnx(weights: list[Path], out: Path | None) -> None:
    from .torch_graph import export_nets

    for folder in weights:
        export_nets(folder, out)


def _export_engines(models: Path | None, out: Path) -> None:
    from facepeak.backends.engines import build_engine, import_tensorrt

    trt = import_tensorrt()
    for name, path in model_paths(models).items():
        with atomic(out / f"{name}.engine") as draft:
            draft.write_bytes(build_engine(trt, path))
        print(out / f"{name}.engine")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Export facepeak's nets, and check the exports.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    models = argparse.ArgumentParser(add_help=False)
    models.add_argument("--models", type=Path, metavar="DIR", help="your own ONNX files")

    command = commands.add_parser("onnx", help="trained weights to ONNX")
    command.add_argument(
        "weights", type=Path, nargs="*", default=[Path("shipped")], help="run folders, or `shipped`"
    )
    command.add_argument("--out", type=Path, metavar="DIR", help="by default, beside the weights")
    command.set_defaults(run=_export_onnx)

    command = commands.add_parser("engine", help="one TensorRT engine a net", parents=[models])
    command.add_argument("--out", type=Path, required=True, metavar="DIR")
    command.set_defaults(run=_export_engines)

    command = commands.add_parser("parity", help="compare a backend with the CPU", parents=[models])
    command.add_argument("photos", type=Path, nargs="*", help="by default, views of the sample")
    command.add_argument("--backend", choices=BACKENDS, required=True)
    command.set_defaults(run=check_parity)

    command = commands.add_parser("trtexec", help="time each net with trtexec", parents=[models])
    command.add_argument("--out", type=Path, default=Path("runs/trtexec"), metavar="DIR")
    command.add_argument("--trtexec", default="trtexec", metavar="PATH", dest="program")
    command.set_defaults(run=run_trtexec)

    command = commands.add_parser("gpu-report", help="every GPU check and benchmark, as a table")
    command.set_defaults(run=report_gpu)
    return parser
