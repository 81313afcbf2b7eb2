import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy.spatial.distance import pdist
from scipy.stats import special_ortho_group
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_curve
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sptlab
from sptlab import FingerprintFeatures, Tracks
from sptlab.evaluation.metrics import confusions, macro_f1
from sptlab.methods.fingerprint.features import ADDED, PAPER, diameters, track_features
from sptlab.methods.fingerprint.model import Discriminant
from sptlab.methods.fingerprint.permutation import FoldSplit, PermutationTest
from sptlab.methods.fingerprint.states import StepStates, step_lengths
from sptlab.stats.hmm import Chain

PLAIN = Path(__file__).parents[2] / "benchmarks" / "plain_fingerprint.py"
plain_features = runpy.run_path(str(PLAIN))["plain_features"]


def walks(count, points, dims=2, seed=0):
    return np.random.default_rng(seed).normal(size=(count, points, dims)).cumsum(axis=1)


def table(paths, **options):
    transformer = FingerprintFeatures(**options).set_output(transform="pandas")
    return transformer.fit_transform(paths)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_features_follow_their_definitions(dims, gaps):
    rng = np.random.default_rng(1)
    paths = [walks(1, points, dims, points)[0] for points in (25, 40, 41, 333)]
    for path in paths:
        path[4:-1][rng.random(len(path) - 5) < gaps] = np.nan
    ours, plain = table(paths, dt=0.1), pd.DataFrame(plain_features(p, 0.1) for p in paths)
    assert list(ours) == list(PAPER)
    np.testing.assert_allclose(ours[plain.columns], plain, rtol=1e-8, atol=1e-10)


def test_a_straight_line_has_its_closed_forms():
    row = table([np.outer(np.arange(30), [3, 4])], added=True).iloc[0]
    expected = {"alpha": 2, "D": 25 / 4, "efficiency": 0, "dimension": 1, "gaussianity": 0.5}
    expected |= {"meanSL": 5, "minSL": 5, "persistence": 1, "variability": 0, "tau": 29}
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=1e-7)
    assert row["straightness"] == pytest.approx(29**0.5)


def test_added_features_of_fbm(fbm):
    mean = table(fbm(200, 200, 0.75)[0], added=True).mean()
    lags = np.arange(2, 9)
    memory = np.sum(((lags + 1) ** 1.5 + (lags - 1) ** 1.5 - 2 * lags**1.5) / 2 / lags)
    # Dividing by the state's length shrinks large steps, and with them the correlations a little.
    assert mean["correlation"] == pytest.approx(2**0.5 - 1, rel=0.15)
    assert mean["memory"] == pytest.approx(memory, rel=0.15)
    assert mean["variability"] == pytest.approx((4 / np.pi - 1) ** 0.5, rel=0.03)  # Rayleigh


def test_the_authors_values(recordings):
    ours = track_features(sptlab.read(recordings / "fingerprinting/tracks.parquet"))
    theirs = pd.read_csv(recordings / "fingerprinting/authors_features.csv")
    same = ["efficiency", "dimension", "kurtosis", "trappedness", "N", "meanSL", "meanMSD"]
    np.testing.assert_allclose(ours[same], theirs[same], rtol=1e-6)


def test_features_ignore_shift_rotation_order_and_scale():
    paths = walks(40, 30, 3)
    moved = 1e3 * paths[::-1] @ special_ortho_group.rvs(3, random_state=0) + 1e6
    expected = table(paths, added=True)
    expected[["meanSL", "minSL"]] *= 1e3
    expected[["D", "meanMSD"]] *= 1e6
    np.testing.assert_allclose(table(moved, added=True)[::-1], expected, rtol=1e-6, atol=1e-9)


def test_a_long_track_samples_its_lags():
    path = walks(1, 5000)[0]
    ours, plain = track_features(Tracks.from_stack(path[None])).iloc[0], plain_features(path)
    assert ours[list(plain)].to_dict() == pytest.approx(plain, rel=2e-3, abs=1e-5)


@pytest.mark.parametrize("shape", ["cloud", "arc", "sphere", "line"])
def test_the_largest_distance_of_long_tracks(shape):
    cloud = np.random.default_rng(0).normal(size=(3000, 3))
    points, tolerance = {
        "cloud": (cloud, 1e-12),
        "arc": (np.column_stack([np.cos(cloud[:, 0]), np.sin(cloud[:, 0])]), 2e-6),
        "sphere": (cloud / np.linalg.norm(cloud, axis=1, keepdims=True), 3e-3),
        "line": (np.sign(cloud[:, :1]), 1e-12),
    }[shape]
    found = diameters(Tracks.from_stack(points[None]), np.ascontiguousarray(points.T))
    assert found[0] == pytest.approx(pdist(points).max(), rel=tolerance)


def test_states_are_those_of_hmmlearn():
    rng = np.random.default_rng(0)
    size = rng.choice([0.25, 0.5, 1, 2], (100, 4, 1)).repeat(10, axis=1)
    steps = step_lengths(Tracks.from_stack((size * rng.normal(size=(100, 40, 2))).cumsum(axis=1)))
    start = StepStates(np.array([0.3, 0.7, 1.4, 3]), np.full(4, 0.5), Chain.sticky(4, 10))
    peer = GaussianHMM(4, n_iter=8, tol=0, init_params="", covars_prior=0)
    peer.startprob_, peer.transmat_ = start.chain.start, start.chain.transition
    peer.means_, peer.covars_ = start.mean[:, None], start.sd[:, None] ** 2
    path = peer.fit(steps.positions, steps.lengths).predict(steps.positions, steps.lengths)
    ours = start.improved(steps, 8, 0)
    np.testing.assert_allclose(ours.mean, peer.means_[:, 0], rtol=1e-3)
    np.testing.assert_allclose(ours.sd**2, peer.covars_.ravel(), rtol=2e-3)
    np.testing.assert_array_equal(ours.path(steps), path)
    features, path = ours.features(steps), path.reshape(100, 39)
    np.testing.assert_allclose(features["T2"], np.mean(path == 2, axis=1))
    np.testing.assert_allclose(features["tau"], 39 / (1 + np.count_nonzero(np.diff(path), axis=1)))


def test_the_transformer_in_a_pipeline():
    paths, labels = [*walks(30, 30), *2 * walks(30, 45, seed=1)[:, :30]], np.repeat([0, 1], 30)
    pipeline = make_pipeline(FingerprintFeatures(), StandardScaler(), LogisticRegression())
    assert cross_val_score(pipeline, paths, labels, cv=3).mean() > 0.9
    fitted = FingerprintFeatures(added=True).fit(paths)
    rows = fitted.transform([paths[0][:5], np.ones((20, 2)), np.empty((0, 2)), paths[0]])
    assert rows.shape == (4, len(PAPER) + len(ADDED)) and np.isnan(rows[:3]).all()
    np.testing.assert_allclose(rows[3], fitted.transform(Tracks.from_stack(np.array(paths)))[0])
    with pytest.raises(sptlab.SptlabError, match="these are 3D"):
        fitted.transform(walks(2, 20, 3))


def test_the_discriminant_and_f1_are_those_of_scikit_learn():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], 100)
    values = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) + np.outer(labels, [1, 0, 0, 0.5])
    ours = Discriminant.of(pd.DataFrame(values), labels, 0)
    theirs = LinearDiscriminantAnalysis().fit(values, labels).coef_[0]
    np.testing.assert_allclose(
        ours.weights.sort_index(), theirs / np.linalg.norm(theirs), atol=1e-5
    )
    false, true, _ = roc_curve(labels, ours.projection)
    predicted = (ours.projection > ours.threshold(labels)).astype(int)
    assert predicted[100:].mean() - predicted[:100].mean() == pytest.approx(max(true - false))
    counts = confusions(labels, predicted, 0 * labels, 2)[0]
    assert macro_f1(counts) == pytest.approx(f1_score(labels, predicted, average="macro"))


@pytest.mark.parametrize(("each", "others"), [(2, 2), (3, 9), (4, 34)])
def test_few_movies_have_few_other_labellings(each, others):
    rng, movies = np.random.default_rng(0), np.repeat(np.arange(2 * each), 7)
    split = FoldSplit.of(movies % 2, movies, rng)
    permuted = list(split.permuted(199, rng))
    assert len(permuted) == others
    for other in [split, *permuted]:
        whole = pd.DataFrame({"label": other.labels, "fold": other.folds}).groupby(movies).nunique()
        assert (whole == 1).all(axis=None)
        assert all(len(set(other.labels[other.folds != k])) == 2 for k in set(other.folds))


@pytest.mark.parametrize("design", ["tracks", "movies", "mixed movies"])
def test_p_values_are_uniform_for_meaningless_labels(design):
    rng, found = np.random.default_rng(0), []
    movies = np.arange(100) % (1 if design == "tracks" else 10)
    for _ in range(60):
        values = rng.normal(size=(100, 3)) + 2 * rng.normal(size=(10, 3))[movies]
        labels = movies % 2 if design == "movies" else (rng.random(100) < 0.2 + movies / 15) * 1
        found.append(
            PermutationTest.test(values, FoldSplit.of(labels, movies, rng), 19, rng).p_value
        )
    assert np.mean(found) == pytest.approx(0.52, abs=0.11)
