"""The one check on a CUDA GPU: everything trains and scores there, and how fast.

The steps are timed first, with the GPU to themselves. The other checks then share it, each in a
process of its own, so that one failure cannot spoil the next.
"""

import io
import json
import os
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import redirect_stdout, suppress
from multiprocessing import get_context

import numpy as np
import torch
from safetensors.torch import load_file
from speed_training import UNWATCHED, Fitting

import sptlab
from sptlab.training.config import options_of
from sptlab.training.environment import THREADS, environment

PLAIN, CAPTURED = "trainer.capture=false", "trainer.capture=true"
BF16 = "+trainer.precision=bf16-mixed"
# the speed-up that is aimed at, if any; the experiment; its overrides
TIMED = [
    (5, "paper/segment"),
    (5, "paper/calibrate_harmonic", "data.batch_growth=[1]"),
    *((None, name) for name in ("hurst", "calibrate_harmonic", "changepoint", "segment")),
]
# experiment -> its score, the change that mixed precision may make to it, and the steps
SCORED = {
    "hurst": ("mae", 0.004, 1000),
    "calibrate_harmonic": ("mae", 0.01, 600),
    "changepoint": ("accuracy", 0.01, 500),
    "segment": ("f1", 0.01, 300),
}
ANALYSES = {  # method -> its options, and a column of its tracks or points
    "hurst": ({}, "points", "hurst"),
    "changepoint": ({}, "points", "anomalous"),
    "anomalous": ({}, "tracks", "alpha"),
    "local": ({}, "points", "alpha"),
}


class Timed(Exception):
    """Ends a fit as soon as its steps have been timed."""


def step_time(experiment, *overrides, first=30, last=230):
    """Seconds for a step, with its simulation."""
    marks = {}

    def after_step(module):
        if module.global_step in (first, last):
            torch.cuda.synchronize()
            marks[module.global_step] = time.perf_counter()
        if last in marks:
            raise Timed

    with suppress(Timed):
        Fitting(experiment, "trainer.accelerator=cuda", *UNWATCHED, *overrides).fit(after_step)
    return (marks[last] - marks[first]) / (last - first)


def timed(target, *case):
    plain, captured = (step_time(*case, way) for way in (PLAIN, CAPTURED))
    text = f"plain {1e3 * plain:.2f} ms, captured {1e3 * captured:.2f} ms, {plain / captured:.1f} x"
    return text + (f" (target {target})" if target else "")


def trained(experiment, *overrides):
    """The metrics and the weights of a run that must have been made on the GPU."""
    with tempfile.TemporaryDirectory() as out:
        quiet = "trainer.enable_progress_bar=false"
        run = sptlab.train(experiment, quiet, f"out={out}/run", *overrides)
        assert json.loads((run.path / "run.json").read_text())["device"] == "cuda"
        weights = load_file(run.path / "model.safetensors")
        if "debug=default" in overrides:
            again = sptlab.evaluate(run, f"out={out}/again", device="cuda").metrics
            assert again.keys() == run.metrics.keys()
        return run.metrics, weights


def trains_alike(experiment):
    """Twelve captured steps lead to the weights of twelve plain ones."""
    small = ["debug=default", "trainer.max_steps=12", "data.validation_size=40"]
    small += ["data.test_size=100", "data.batch_size=16"]
    if "segment" in experiment:
        small += ["data.frames=2000", "data.train_size=2000"]
    small += ["data.train_size=200"] * (experiment == "paper/hurst")
    small += ["model=cnn", "data.scored_folds=1"] * (experiment == "fingerprint")
    (metrics, plain), (_, captured) = (trained(experiment, *small, w) for w in (PLAIN, CAPTURED))
    assert np.isfinite(next(iter(metrics.values())))
    # Adam moves a weight whose gradient is all but zero either way, so the mean is compared.
    gaps = torch.cat([(plain[k] - captured[k]).abs().flatten().float() for k in plain])
    assert gaps.mean() < 2e-3, f"the weights differ by {gaps.mean():.1e} on average"
    return f"the weights differ by {gaps.mean():.1e} on average"


def keeps_its_score(experiment):
    name, margin, steps = SCORED[experiment]
    short = [f"trainer.max_steps={steps}", "trainer.validations=1"]
    short += ["data.test_size=5000", "data.validation_size=500"] * (experiment != "segment")
    ways = {"plain": [PLAIN], "captured": [CAPTURED], "captured in bf16": [CAPTURED, BF16]}
    scores = {way: trained(experiment, *short, *more)[0][name] for way, more in ways.items()}
    text = ", ".join(f"{way} {score:.4f}" for way, score in scores.items())
    assert np.ptp(list(scores.values())) < margin, text
    return f"{name}: {text}"


def analyses_alike(method):
    options, table, column = ANALYSES[method]
    paths = np.random.default_rng(0).normal(size=(20, 300, 2)).cumsum(axis=1)
    tracks = sptlab.Tracks.from_stack(paths)
    cpu, cuda = (
        sptlab.analyze(method, tracks, device=device, **options).tables[table][column]
        for device in ("cpu", "cuda")
    )
    assert torch.cuda.max_memory_allocated() > 0, "the GPU was not used"
    gap = np.nanmean(np.abs(cpu - cuda))
    assert gap < 5e-3, f"{column} differs by {gap:.1e} on average"
    return f"{column} differs from the CPU's by {gap:.1e} on average"


def outcome(check, *arguments):
    """Whether a check passed, and its line of the report."""
    title = " ".join([check.__name__, *(a for a in arguments if isinstance(a, str))])
    try:
        with redirect_stdout(io.StringIO()):
            return True, f"{title}: {check(*arguments)}"
    except Exception:
        return False, f"{title}: FAILED\n{traceback.format_exc(limit=-8)}"


def run_all(checks, workers, reuse=False):
    passed = []
    pool = ProcessPoolExecutor(
        workers, get_context("spawn"), max_tasks_per_child=None if reuse else 1
    )
    with pool, environment(**dict.fromkeys(THREADS, "2"), TQDM_DISABLE="1"):
        for future in as_completed([pool.submit(outcome, *check) for check in checks]):
            ok, line = future.result()
            passed.append(ok)
            print(line, flush=True)
    return passed


def gpu():
    """Run every check, and exit with an error if one fails."""
    if not torch.cuda.is_available():
        print("There is no CUDA GPU.")
        return
    print(torch.cuda.get_device_name(), f"torch {torch.__version__}", flush=True)
    start = time.perf_counter()
    passed = run_all([(timed, *case) for case in TIMED], workers=1, reuse=True)
    experiments = [name for name in options_of("experiment") if name != "calibrate_custom"]
    checks = [(keeps_its_score, name) for name in SCORED]
    checks += [(analyses_alike, method) for method in ANALYSES]
    checks += [(trains_alike, name) for name in experiments]
    passed += run_all(checks, workers=min(max(os.cpu_count() * 3 // 4, 1), 12))
    print(f"{sum(passed)} of {len(passed)} checks passed in {time.perf_counter() - start:.0f} s")
    if not all(passed):
        raise SystemExit(1)
