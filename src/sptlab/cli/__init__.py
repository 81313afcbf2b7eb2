"""The `sptlab` command."""

import atexit
import gc
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from sptlab.errors import SptlabError, unknown

# command -> its module, its arguments, and what it does. Modules load on use, to start quickly.
COMMANDS = {
    "train": ("runs", "experiment=NAME [key=value ...]", "train and score; -m runs a sweep"),
    "evaluate": ("runs", "RUN [key=value ...]", "score a run on other data"),
    "simulate": ("simulate", "data=NAME out=FILE.csv", "write tracks with their ground truth"),
    "analyze": ("tracks", "METHOD PATH... [key=value ...]", "apply a method to your tracks"),
    "inspect": ("tracks", "PATH... [key=value ...]", "show what is read, and what methods can use"),
    "reproduce": ("reproduce", "PAPER[/FIGURE] [key=value ...]", "redraw a paper's figures"),
    "export": ("export", "RUN [out=FILE.onnx]", "write a calibration network as ONNX"),
}
# How torch and threads say that there is no memory
NO_MEMORY = "out of memory|allocate memory|bad_alloc|start new thread"
EXAMPLES = """Examples:
  sptlab train experiment=hurst
  sptlab train -m experiment=hurst seed=0,1 logger=wandb
  sptlab train -m sweep=hurst
  sptlab analyze hurst spots.csv dt=0.04 pixel_size=0.35

`sptlab COMMAND --help` lists a command's options; that of `train` lists the experiments."""


def usage(command: str) -> str:
    return f"sptlab {command} {COMMANDS[command][1]}"


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        # Imports make a million lasting objects. Searching them for cycles, also at exit, would
        # take a third of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):  # a pipe's encoding may lack a letter such as α
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    command, *rest = arguments or ["--help"]
    try:
        if command in ("-h", "--help"):
            lines = [f"  {usage(name):48} {what}" for name, (_, _, what) in COMMANDS.items()]
            print("Learn from single-particle trajectories.\n", *lines, "", EXAMPLES, sep="\n")
        elif command == "--version":
            print(f"sptlab {version('sptlab')}")
        elif command in COMMANDS:
            getattr(import_module(f"sptlab.cli.{COMMANDS[command][0]}"), command)(rest)
        else:
            raise unknown("command", command, COMMANDS)
    except (SptlabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(NO_MEMORY, str(error)):
            raise
        print(
            "Error: The memory ran out. Give fewer tracks at a time, or train smaller batches.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt as stop:
        print(f"Stopped. {stop}", file=sys.stderr)
        return 130
    return 0


def wants_help(arguments: Sequence[str]) -> bool:
    return not arguments or not {"-h", "--help"}.isdisjoint(arguments)
