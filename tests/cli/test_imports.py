"""Commands start without the slowest libraries, and kernels are compiled only once."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sptlab

TRAINING = {"hydra", "pytorch_lightning", "wandb"}
# To save time the commands run in one process, in this order. Each has the libraries that it is
# promised to do without.
COMMANDS = {
    "--help": {"numba", "matplotlib", "torch", *TRAINING},
    "analyze --help": {"numba", "matplotlib", "torch", *TRAINING},
    "analyze msd a.csv": {"torch", *TRAINING},
    "analyze hurst a.csv": TRAINING,
    "train --help": {"pytorch_lightning", "wandb"},
}
SCRIPT = """
import json, sys, sptlab.cli
seen = {}
for command in sys.argv[1:]:
    assert not sptlab.cli.main(command.split()), command
    seen[command] = list(sys.modules)
print(json.dumps(seen))
"""
COMPILED = """
import gc, numba, sys, sptlab
sptlab.analyze("msd", "a.csv")
kernels = [k for k in gc.get_objects() if type(k) is numba.core.registry.CPUDispatcher]
print(*(sum(sum(getattr(k.stats, n).values()) for k in kernels) for n in sys.argv[1:]))
"""


def last_line(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert not done.returncode, done.stderr.decode()
    return done.stdout.splitlines()[-1]


@pytest.fixture(autouse=True)
def small_file(scratch_folder):
    paths = np.random.default_rng(0).normal(size=(2, 250, 2)).cumsum(axis=1)
    sptlab.Tracks.from_stack(paths).to_frame().to_csv("a.csv", index=False)


@pytest.mark.integration
def test_commands_do_without_the_slowest_imports():
    for command, modules in json.loads(last_line(SCRIPT, *COMMANDS)).items():
        assert not COMMANDS[command].intersection(modules), command


@pytest.mark.integration
def test_a_second_process_compiles_nothing():
    sptlab.analyze("msd", "a.csv")
    hits, misses = map(int, last_line(COMPILED, "cache_hits", "cache_misses").split())
    assert hits > 0 == misses


def test_every_kernel_is_cached_or_part_of_one_that_is():
    for path in Path(sptlab.__file__).parent.rglob("*.py"):
        for node in ast.parse(
            path.read_bytes()
        ).body:  # a user's force is compiled inside a function
            for decorator in map(ast.unparse, getattr(node, "decorator_list", [])):
                if "njit" in decorator:  # `kernel` caches
                    assert "cache=True" in decorator or "inline=" in decorator, (path, node.name)
