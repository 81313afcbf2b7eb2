import numpy as np
import pytest

from sptlab.methods.segment.features import feature_table, motion_features, turning_angles
from sptlab.methods.segment.model import Labels
from sptlab.methods.segment.simulate import SameStepsData
from sptlab.methods.segment.tables import share_of_points
from sptlab.stats.segments import segments
from sptlab.tracks import Tracks
from sptlab.training.config import compose


@pytest.mark.parametrize(
    ("count", "points", "stay"), [(200, 10, 300), (15, 200, 40), (2, 2000, 80)]
)
def test_the_interval_of_a_share_covers(count, points, stay):
    tracks, held = Tracks.from_stack(np.zeros((count, points, 1))), []
    for rng in map(np.random.default_rng, range(200)):
        stays = np.cumsum(rng.random((count, points)) < 1 / stay, axis=1)
        state = np.take_along_axis(rng.random((count, points)) < 0.3, stays, 1).ravel().astype(int)
        _, low, high = share_of_points(tracks, Labels(state, np.ones(len(state))), 1, 2)
        held.append(low < 0.3 < high)
    assert 0.84 < np.mean(held) < 0.98


def test_a_turn_from_x_towards_y_is_positive():
    square = Tracks.from_stack(np.array([[[0, 0], [1, 0], [1, 1], [2, 1]]]))
    np.testing.assert_allclose(np.degrees(turning_angles(square)), [np.nan, np.nan, 90, -90])


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("swirl", "circles more from x towards y"),
        ("rail", "more along a line"),
        ("stride", "steps of more even length"),
        ("zigzag", "zigzags more"),
        ("bursts", "more uneven steps"),
    ],
)
def test_the_words_name_the_pattern(pattern, words):
    config = compose(["data=same_steps", f"data.pattern={pattern}", "data.train_size=9000"])["data"]
    tracks = SameStepsData(**{k: v for k, v in config.items() if k != "_target_"}).training
    state = tracks.channels["label"].astype(int)
    table = feature_table(motion_features(segments(tracks, state)[0], state), state, 2)
    assert words in table["description"][1]


def test_turn_order_is_the_number_of_sectors_over_those_that_are_used():
    rng, state = np.random.default_rng(0), np.repeat([0, 1], 5000)
    turns = np.stack([rng.random(5000), rng.integers(3, size=5000) / 3])
    paths = np.exp(2j * np.pi * turns.cumsum(axis=1)).cumsum(axis=1)
    tracks = Tracks.from_stack(np.stack([paths.real, paths.imag], axis=-1))
    table = feature_table(motion_features(tracks, state), state, 2)
    np.testing.assert_allclose(table["turn_order"], [1, 24 / 3], rtol=0.02)
    assert table["description"][1].startswith("keeps more to certain turning angles")
