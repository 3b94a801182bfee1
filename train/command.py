"""What `python -m train` and `python -m export` do with their parsed arguments."""

import argparse
import sys

from facepeak import BackendError, InputError


def run_command(parser: argparse.ArgumentParser, extras: str, *expected: type[Exception]) -> int:
    """Calls the chosen command's `run`, and turns the errors that a user can mend into one line."""
    arguments = vars(parser.parse_args())
    mendable: tuple[type[Exception], ...] = (InputError, BackendError, *expected)
    try:
        arguments.pop("run")(**arguments)
    except ModuleNotFoundError as error:
        print(f"error: {error}: install facepeak with its {extras} extra", file=sys.stderr)
        return 1
    except mendable as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
