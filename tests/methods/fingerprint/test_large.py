"""A fingerprint of many tracks learns from a sample of them."""

import numpy as np
import pytest

from sptlab import Tracks
from sptlab.methods.fingerprint import analysis, model
from sptlab.methods.fingerprint.settings import Settings
from sptlab.methods.fingerprint.states import MeasuredTracks


def test_a_rare_class_keeps_all_its_examples(monkeypatch):
    monkeypatch.setattr(model, "MOST_EXAMPLES", 10)
    labels = np.repeat([0, 1, 0], [50, 7, 50])
    chosen = np.flatnonzero(model._examples(labels))
    assert np.bincount(labels[chosen]).tolist() == [10, 7]
    assert chosen[0] < 10 and chosen[-1] >= len(labels) - 10


@pytest.mark.integration
def test_a_sample_classifies_as_well_as_all_tracks(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(60_000) % 2
    steps = rng.normal(size=(len(labels), 12, 2)) * (1 + 0.25 * labels[:, None, None])
    measured, _ = MeasuredTracks.of(Tracks.from_stack(steps.cumsum(axis=1)))
    held_out, scores = np.arange(len(labels)) >= 50_000, []
    for most in (model.MOST_EXAMPLES, len(labels)):
        monkeypatch.setattr(model, "MOST_EXAMPLES", most)
        recipe, training = analysis._recipe(Settings()), measured.select(~held_out)
        fit = model.Fingerprint.fit(recipe, training, labels[~held_out], ["a", "b"], 0)
        predicted = fit.probability(fit.features(measured.select(held_out))).argmax(axis=1)
        scores.append(np.mean(predicted == labels[held_out]))
    assert scores[0] > 0.72
    assert scores[0] == pytest.approx(scores[1], abs=0.004)
