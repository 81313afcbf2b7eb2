import numpy as np
import pytest

import sptlab
from sptlab import SptlabError, Tracks
from sptlab.methods.changepoint.evaluator import ChangePointEvaluator

SMALL = ["data.steps=300", "data.test_size=200", "data.validation_size=20", "trainer.validations=1"]


def test_scores_by_hand():
    true = np.array([[1, 1, 0, 0, 0], [0, 0, 0, 0, 0], [1, 1, 1, 0, 0]], float)
    process = np.repeat([[0], [0], [1]], 5, axis=1)
    truth = Tracks.from_stack(np.zeros((3, 5, 1)), {"anomalous": true, "process": process})
    predicted = np.array([[1, 1, 1, 0, 0], [0, 0, 0, 0, 0], [1, 0, 0, 0, 0]], float)
    assert ChangePointEvaluator().score({"anomalous": predicted.ravel()}, [truth]) == pytest.approx(
        {"accuracy": 9 / 12, "rmse": np.sqrt(5 / 3), "bias": -1 / 3}
        | {"accuracy_fbm": 3 / 4, "accuracy_brownian": 1, "accuracy_sbm": 2 / 4}
    )


@pytest.mark.integration
def test_the_default_learns_and_its_run_reads_only_what_it_has_seen():
    run = sptlab.train("changepoint", *SMALL, "trainer.max_steps=80")
    assert run.metrics["accuracy"] > max(0.85, run.metrics["likelihood_split/accuracy"])
    assert (run.path / "figures/confusion_sbm.png").exists()
    paths = np.random.default_rng(0).normal(size=(3, 301, 2)).cumsum(axis=1)
    own = sptlab.analyze("changepoint", Tracks.from_stack(paths[..., :1]), weights=run.path)
    assert own.tables["points"]["anomalous"].between(0, 1).all()
    for unlike, message in [(paths, "these are 2D"), (paths[:, :250, :1], "300 steps, not 249")]:
        with pytest.raises(SptlabError, match=message):
            sptlab.analyze("changepoint", Tracks.from_stack(unlike), weights=run.path)


def test_the_papers_recipe_scores_with_and_without_its_filter():
    run = sptlab.train("paper/changepoint", *SMALL, "trainer.max_steps=2", "data.batch_size=4")
    assert {"accuracy", "unfiltered/accuracy", "rmse", "bias"} <= run.metrics.keys()
    again = sptlab.evaluate(run)
    assert again.metrics["accuracy"] == run.metrics["accuracy"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target"), [("changepoint", 0.98), ("paper/changepoint", 0.95)])
def test_the_target(name, target):
    assert sptlab.train(name).metrics["accuracy"] >= target
