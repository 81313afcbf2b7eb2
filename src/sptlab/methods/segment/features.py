"""What tells the states apart, in measures that a reader knows, and in words.

States may share their D and α. These measures play no part in finding the states: they only
describe what was found.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sptlab.tracks import Tracks

FAR = 10  # steps, over which straightness is measured
NOTABLE = 0.12  # of a measure's scatter from step to step: a smaller difference is not mentioned
SECTORS = 24  # of the circle of turning angles
MENTIONED = 3  # differences of each state


@dataclass(frozen=True)
class Feature:
    """A measure of each step, with the words for a low and for a high mean."""

    name: str
    values: np.ndarray  # (points,) NaN where the steps that it needs are missing
    low: str
    high: str


def steps_of(stays: Tracks) -> np.ndarray:
    """The step that ends at each point, (points, dims); NaN where none does."""
    steps = np.diff(stays.positions, axis=0, prepend=stays.positions[:1])
    return np.where(stays.run_length[:, None] > 0, steps, np.nan)


def turning_angles(stays: Tracks) -> np.ndarray:
    """The angle in radians from the step before to each step. In 2D, it is positive from x to y."""
    now = _directions(stays)
    before = _earlier(now)
    cosine = np.sum(now * before, axis=1)
    if stays.dims == 2:
        return np.arctan2(before[:, 0] * now[:, 1] - before[:, 1] * now[:, 0], cosine)
    return np.arccos(cosine.clip(-1, 1))


def _directions(stays: Tracks) -> np.ndarray:
    steps = steps_of(stays)
    return _ratio(steps, np.linalg.norm(steps, axis=1, keepdims=True))


def _earlier(values: np.ndarray, steps: int = 1) -> np.ndarray:
    return np.roll(values, steps, axis=0)  # a stay's first point is NaN, so no stay sees another


def _ratio(values: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    return values / np.where(divisor > 0, divisor, np.nan)


def _commonness(angle: np.ndarray, state: np.ndarray) -> np.ndarray:
    """How common each turning angle is among its state's others; 1 if all are equally so."""
    sector = pd.Series(np.round(angle / (2 * np.pi) * SECTORS) % SECTORS)
    alike, every = (sector.groupby(key).transform("count") for key in ([state, sector], state))
    return SECTORS * _ratio(alike.to_numpy(float) - 1, every.to_numpy(float) - 1)


def motion_features(stays: Tracks, state: np.ndarray) -> list[Feature]:
    """The measures of the positions. `state` is that of each point."""
    length, angle = np.linalg.norm(steps_of(stays), axis=1), turning_angles(stays)
    excess = _ratio(length, pd.Series(length).groupby(state).transform("mean").to_numpy()) - 1
    travelled = pd.Series(length).rolling(FAR).sum().to_numpy()
    distance = np.linalg.norm(stays.positions - _earlier(stays.positions, FAR), axis=1)
    features = [
        Feature("step_length", length, "shorter steps", "longer steps"),
        Feature("straightness", _ratio(distance, travelled), "a more compact path", "straighter"),
        Feature("persistence", np.cos(angle), "more reversals", "keeps its direction more"),
        Feature("length_scatter", abs(excess), "steps of more even length", "more uneven steps"),
        Feature(
            "length_memory",
            np.sign(excess * _earlier(excess)),
            "long and short steps alternate more",
            "long steps come more in bursts",
        ),
    ]
    if stays.dims > 1:
        alignment = np.cos(2 * angle)
        features.append(Feature("alignment", alignment, "more sideways steps", "more along a line"))
    if stays.dims == 2:
        sine = np.sin(angle)
        features += [
            Feature(
                "handedness", sine, "circles more from y towards x", "circles more from x towards y"
            ),
            Feature("turn_memory", sine * _earlier(sine), "zigzags more", "keeps turning one way"),
            Feature(
                "turn_order",
                _commonness(angle, state),
                "turns by all angles more evenly",
                "keeps more to certain turning angles",
            ),
        ]
    if stays.dims == 3:
        now = _directions(stays)
        twist = np.sum(np.cross(_earlier(now, 2), _earlier(now)) * now, axis=1)
        features.append(Feature("twist", twist, "more left-handed", "more right-handed"))
    return features


def channel_features(stays: Tracks, name: str) -> list[Feature]:
    """A channel's level, and how much it changes in a frame."""
    values = stays.channels[name].astype(float)
    change = np.where(stays.run_length > 0, abs(values - _earlier(values)), np.nan)
    return [
        Feature(f"{name}_level", values, f"lower {name}", f"higher {name}"),
        Feature(f"{name}_change", change, f"steadier {name}", f"{name} changes faster"),
    ]


def feature_table(features: list[Feature], state: np.ndarray, count: int) -> pd.DataFrame:
    """A row for each state: in words what sets it apart, and then the mean of each measure.

    A difference is that from the state in which the measure is most alike.
    """
    groups = pd.DataFrame({f.name: f.values for f in features}).groupby(state)
    means, variances = groups.mean(), groups.var()
    descriptions = {}
    for k in means.index if len(means) > 1 else ():
        others = means.index != k
        scatter = np.sqrt((variances[others] + variances.loc[k]) / 2).clip(lower=1e-300)
        effects = (means.loc[k] - means[others]) / scatter
        apart = effects.min().clip(lower=0) + effects.max().clip(upper=0)  # 0 if between others
        widest = effects.abs().max().fillna(0).idxmax()
        between = f"like or between the other states ({widest} {means.loc[k, widest]:.2g})"
        descriptions[k] = _words(features, apart, means.loc[k]) or between
    table = means.reindex(range(count)).rename_axis("state")
    table.insert(0, "description", pd.Series(descriptions, dtype=object))
    return table.fillna({"description": ""}).reset_index()


def _words(features: list[Feature], effect: pd.Series, mean: pd.Series) -> str:
    least = max(NOTABLE, effect.abs().max() / 3)
    notable = [feature for feature in features if abs(effect[feature.name]) >= least]
    notable.sort(key=lambda feature: -abs(effect[feature.name]))
    phrases = [
        f"{f.high if effect[f.name] > 0 else f.low} ({f.name} {mean[f.name]:.2g})"
        for f in notable[:MENTIONED]
    ]
    return "; ".join(phrases)
