"""The permanent names that configs give as `_target_`, and where the code of each lives today.

A config says `_target_: sptlab.components.HurstNetwork`. Run folders store their configs, so a name
here never changes, while the code behind it is free to move.
"""

from pkgutil import resolve_name
from typing import Any

LOCATIONS = {
    # Estimators, which are fitted and scored
    "FunctionEstimator": "sptlab.training.estimators.FunctionEstimator",
    "NetworkEstimator": "sptlab.training.estimators.NetworkEstimator",
    "SegmentEstimator": "sptlab.methods.segment.estimator.SegmentEstimator",
    "DriftHmm": "sptlab.methods.segment.baselines.DriftHmm",
    "WindowKMeans": "sptlab.methods.segment.baselines.WindowKMeans",
    "FingerprintEstimator": "sptlab.methods.fingerprint.estimator.FingerprintEstimator",
    "NetworkPerFold": "sptlab.methods.fingerprint.estimator.NetworkPerFold",
    "LocalEstimator": "sptlab.methods.local.estimator.LocalEstimator",
    "AnomalousEstimator": "sptlab.methods.anomalous.estimator.AnomalousEstimator",
    "PopulationsEstimator": "sptlab.methods.populations.estimator.PopulationsEstimator",
    # Functions from tracks to estimates, for FunctionEstimator
    "hurst_from_likelihood": "sptlab.methods.hurst.baselines.likelihood_estimate",
    "hurst_from_msd": "sptlab.methods.hurst.baselines.msd_estimate",
    "likelihood_split": "sptlab.methods.changepoint.baselines.likelihood_split",
    "DcMss": "sptlab.methods.segment.baselines.DcMss",
    "moving_average": "sptlab.methods.segment.baselines.moving_average",
    "classical_calibration": "sptlab.methods.calibrate.baselines.calibrate",
    "whole_track_msd": "sptlab.methods.local.baselines.whole_track_msd",
    # Networks. A weights file's header holds such a name too
    "HurstNetwork": "sptlab.methods.hurst.network.HurstNetwork",
    "ChangeNetwork": "sptlab.methods.changepoint.network.ChangeNetwork",
    "Classifier": "sptlab.methods.fingerprint.network.Classifier",
    "Calibrator": "sptlab.methods.calibrate.network.Calibrator",
    "LocalNetwork": "sptlab.methods.local.network.LocalNetwork",
    "AnomalousNetwork": "sptlab.methods.anomalous.network.AnomalousNetwork",
    # Optimisers
    "Muon": "sptlab.nn.muon.Muon",
    # Data sets
    "RecordedData": "sptlab.training.recorded.RecordedData",
    "FbmData": "sptlab.simulate.fbm.FbmData",
    "HoskingFbmData": "sptlab.simulate.fbm.HoskingFbmData",
    "GelData": "sptlab.methods.hurst.simulate.GelData",
    "TransitionData": "sptlab.methods.changepoint.simulate.TransitionData",
    "SlowFastData": "sptlab.methods.segment.simulate.SlowFastData",
    "FbmRegimesData": "sptlab.methods.segment.simulate.FbmRegimesData",
    "ModeSwitchData": "sptlab.methods.segment.simulate.ModeSwitchData",
    "PatternsData": "sptlab.methods.segment.simulate.PatternsData",
    "SameStepsData": "sptlab.methods.segment.simulate.SameStepsData",
    "ChaosData": "sptlab.methods.segment.simulate.ChaosData",
    "ModesData": "sptlab.methods.fingerprint.simulate.ModesData",
    "VariantsData": "sptlab.methods.fingerprint.simulate.VariantsData",
    "TrapData": "sptlab.methods.calibrate.simulate.TrapData",
    "MoviesData": "sptlab.methods.local.simulate.Movies",
    "AnomalousData": "sptlab.methods.anomalous.simulate.AnomalousData",
    "NucleusData": "sptlab.methods.populations.simulate.NucleusData",
    # Evaluators
    "RegressionEvaluator": "sptlab.evaluation.regression.RegressionEvaluator",
    "ClassificationEvaluator": "sptlab.evaluation.classification.ClassificationEvaluator",
    "DenoisingEvaluator": "sptlab.evaluation.denoising.DenoisingEvaluator",
    "AutocorrelationEvaluator": "sptlab.evaluation.denoising.AutocorrelationEvaluator",
    "ChangePointEvaluator": "sptlab.methods.changepoint.evaluator.ChangePointEvaluator",
    "SegmentationEvaluator": "sptlab.methods.segment.evaluator.SegmentationEvaluator",
    "CrossValidationEvaluator": "sptlab.methods.fingerprint.evaluator.CrossValidationEvaluator",
    "CalibrationEvaluator": "sptlab.methods.calibrate.evaluator.CalibrationEvaluator",
    "LocalEvaluator": "sptlab.methods.local.evaluator.LocalEvaluator",
    "AnomalousEvaluator": "sptlab.methods.anomalous.evaluator.AnomalousEvaluator",
    "PopulationsEvaluator": "sptlab.methods.populations.evaluator.PopulationsEvaluator",
    # Loggers
    "LocalLogger": "sptlab.training.loggers.LocalLogger",
    "WandbLogger": "sptlab.training.loggers.WandbLogger",
}

# Format 1 named code by its module path. This table is the migration, and is frozen.
FORMAT_1_TARGETS = {
    "sptlab.classical.change.likelihood_split": "likelihood_split",
    "sptlab.classical.dcmss.DcMss": "DcMss",
    "sptlab.classical.hurst.likelihood_estimate": "hurst_from_likelihood",
    "sptlab.classical.hurst.msd_estimate": "hurst_from_msd",
    "sptlab.classical.smoothing.moving_average": "moving_average",
    "sptlab.classical.traps.calibrate": "classical_calibration",
    "sptlab.evaluation.calibration.Calibration": "CalibrationEvaluator",
    "sptlab.evaluation.changepoint.ChangePoint": "ChangePointEvaluator",
    "sptlab.evaluation.classification.Classification": "ClassificationEvaluator",
    "sptlab.evaluation.denoising.Denoising": "DenoisingEvaluator",
    "sptlab.evaluation.fingerprint.Folds": "CrossValidationEvaluator",
    "sptlab.evaluation.regression.Regression": "RegressionEvaluator",
    "sptlab.evaluation.segmentation.Segmentation": "SegmentationEvaluator",
    "sptlab.networks.calibrate.Calibrator": "Calibrator",
    "sptlab.networks.changepoint.ChangeNetwork": "ChangeNetwork",
    "sptlab.networks.classifier.Classifier": "Classifier",
    "sptlab.networks.hurst.HurstNetwork": "HurstNetwork",
    "sptlab.simulate.chaos.Chaos": "ChaosData",
    "sptlab.simulate.conditions.Modes": "ModesData",
    "sptlab.simulate.conditions.Variants": "VariantsData",
    "sptlab.simulate.fbm.Fbm": "FbmData",
    "sptlab.simulate.fbm.HoskingFbm": "HoskingFbmData",
    "sptlab.simulate.gel.Gel": "GelData",
    "sptlab.simulate.switching.FbmRegimes": "FbmRegimesData",
    "sptlab.simulate.switching.ModeSwitch": "ModeSwitchData",
    "sptlab.simulate.switching.Patterns": "PatternsData",
    "sptlab.simulate.switching.SlowFast": "SlowFastData",
    "sptlab.simulate.transition.Transition": "TransitionData",
    "sptlab.simulate.trap.Traps": "TrapData",
    "sptlab.training.clustering.DriftHmm": "DriftHmm",
    "sptlab.training.clustering.WindowKMeans": "WindowKMeans",
    "sptlab.training.estimators.Formula": "FunctionEstimator",
    "sptlab.training.estimators.Trained": "NetworkEstimator",
    "sptlab.training.fingerprint.Fingerprinter": "FingerprintEstimator",
    "sptlab.training.fingerprint.TrainedPerFold": "NetworkPerFold",
    "sptlab.training.monitors.Local": "LocalLogger",
    "sptlab.training.monitors.Wandb": "WandbLogger",
    "sptlab.training.recorded.Recorded": "RecordedData",
    "sptlab.training.segmenter.Segmenter": "SegmentEstimator",
}


def __getattr__(name: str) -> Any:
    if name not in LOCATIONS:
        raise AttributeError(f"sptlab has no component named {name!r}")
    return resolve_name(LOCATIONS[name])


def __dir__() -> list[str]:
    return sorted(LOCATIONS)


def with_permanent_names(config: Any) -> Any:
    """A copy of a plain config in which every `_target_` of format 1 has its permanent name."""
    if isinstance(config, list):
        return [with_permanent_names(value) for value in config]
    if not isinstance(config, dict):
        return config
    copy = {key: with_permanent_names(value) for key, value in config.items()}
    if name := FORMAT_1_TARGETS.get(str(copy.get("_target_"))):
        copy["_target_"] = f"{__name__}.{name}"
    return copy
