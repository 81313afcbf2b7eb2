import os
import signal
from pathlib import Path

import pytest

os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
if "PYTEST_XDIST_WORKER" in os.environ:  # a core for each worker
    os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell ignores Ctrl-C


@pytest.fixture(scope="session")
def recordings():
    """The folder of other labs' public files; tests that need it skip without it."""
    if "SPTLAB_RECORDINGS" not in os.environ:
        pytest.skip("SPTLAB_RECORDINGS is not set")
    return Path(os.environ["SPTLAB_RECORDINGS"]).resolve()


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def fbm():
    """fbm(tracks, steps, hurst, ...) gives positions (tracks, steps + 1, dims) and each true H."""
    from sptlab.simulate.batch import generator
    from sptlab.simulate.fbm import FbmData

    def make(tracks, steps, hurst, exposure=0, noise=0, dims=2, size=1, seed=0):
        process = FbmData(
            steps=steps,
            dims=dims,
            hurst=hurst,
            step_size=size,
            exposure=exposure,
            localization_error=noise,
            ideal_share=0,
            batch_size=1,
            validation_size=1,
            test_size=1,
        )
        batch = process.sample(tracks, generator(99, seed))
        return batch["positions"].double().numpy(), batch["hurst"][:, 0].double().numpy()

    return make


@pytest.fixture(scope="session")
def hurst_run(tmp_path_factory):
    """A briefly trained run of the default experiment."""
    import sptlab

    out = tmp_path_factory.mktemp("runs") / "hurst"
    return sptlab.train("hurst", "debug=default", "trainer.max_steps=150", f"out={out}")


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of the time of a tiny run."""
    monkeypatch.setattr("sptlab.training.run.save_figures", lambda plots, folder: {})


@pytest.fixture
def signal_at(monkeypatch):
    """signal_at(signal, n) sends it to this process during the nth training step from now."""
    from sptlab.training.module import TrainingModule

    def arm(number, steps):
        usual, left = TrainingModule.training_step, [steps]

        def step(self, batch, index):
            left[0] -= 1
            if left[0] == 0:
                os.kill(os.getpid(), number)
            return usual(self, batch, index)

        monkeypatch.setattr(TrainingModule, "training_step", step)

    return arm
