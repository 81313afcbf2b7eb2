"""The network that a calibration uses, and the stride at which it reads a track best."""

import numpy as np

from sptlab.errors import SptlabError, unknown
from sptlab.methods.calibrate.detector import Detector
from sptlab.methods.calibrate.fields import FIELDS, find_field
from sptlab.methods.calibrate.network import Calibrator
from sptlab.methods.calibrate.settings import Settings
from sptlab.methods.calibrate.windows import Windows
from sptlab.nn import store
from sptlab.simulate.prior import BOLTZMANN
from sptlab.tracks import AXES, MICRON, Tracks

PROBES = 48  # windows by which a stride is judged
EDGE = 0.03  # share of a prior's range, at either end, that counts as its edge


class TrapReader:
    """A calibration network, with the conversion between its units and a recording's."""

    def __init__(self, settings: Settings, tracks: Tracks) -> None:
        self.settings, self.network = settings, _load(settings)
        self.plan = self.network.architecture
        self.trap = self.plan.trap
        self.field = find_field(self.trap.field)
        self.window_lengths = int(np.min(self.plan.samples)), int(np.max(self.plan.samples))
        self.unit, self.in_microns = tracks.unit, tracks.unit == MICRON
        self._require_units(tracks)
        self.thermal_energy = BOLTZMANN * (settings.temperature or 0)
        self.axes = [0, 1] if self.trap.dims == 2 else [AXES.index(settings.axis)]
        if self.axes[-1] >= tracks.dims:
            raise SptlabError(
                f"The {self.trap.field} field needs the coordinate {AXES[self.axes[-1]]}, and "
                f"these tracks are {tracks.dims}D. Check field=, axis= and the columns."
            )
        if (self.plan.centre == "origin") != (settings.centre is not None):
            raise SptlabError(
                "This network finds the centre by itself. Leave out centre=."
                if settings.centre
                else f"The network of {settings.weights} was told the centre of the trap. Give "
                "centre=origin if that is the file's origin, or centre=data for a long recording."
            )
        if settings.detector and len(settings.detector) != len(self.axes):
            raise SptlabError(
                f"The {self.trap.field} field takes one detector= for each of its "
                f"{len(self.axes)} axes, as in detector=x_folder,y_folder."
            )
        self.detectors = [Detector.load(folder, tracks) for folder in settings.detector or ()]

    def _require_units(self, tracks: Tracks) -> None:
        """A harmonic trap has a corner frequency in any unit. The other fields need µm."""
        settings, spectral = self.settings, self.field.lorentzian
        of_spectrum = ("radius", "viscosity", "density", "height", "diode_frequency")
        for name in ("detector",) if spectral else of_spectrum:
            if getattr(settings, name) != Settings.model_fields[name].default:
                raise SptlabError(f"{name}= does not apply to the {self.trap.field} field.")
        has_scale = self.in_microns or settings.radius or settings.detector
        missing = {
            "temperature= in kelvin": not settings.temperature and (has_scale or not spectral),
            "unit= or pixel_size=, or for volts detector=": not (has_scale or spectral),
            "dt= in seconds": tracks.time_unit != "s",
        }
        if needed := [option for option, absent in missing.items() if absent]:
            raise SptlabError(f"A calibration is in physical units. Give {', and '.join(needed)}.")

    def factors(self, dt: float) -> dict[str, float]:
        """The factors from the network's units to those of samples that are `dt` apart."""
        energy, time = self.thermal_energy / self.trap.thermal_energy, dt / self.trap.dt
        return {name: prior.factor(energy, 1, time) for name, prior in self.trap.quantities.items()}

    def places(self, estimates: dict[str, np.ndarray], suffix: str = "") -> dict[str, np.ndarray]:
        """Where estimates lie in their priors.

        A scale-free network knows one friction, so the estimated friction sets the size of the
        paths against those of its training; the logarithm of that size stands in its place.
        """
        size: np.ndarray | float = 1.0
        if self.plan.scale_free:
            size = np.sqrt(self.trap.friction[0] / estimates["friction"])
        places = {
            name: prior.place(estimates[name + suffix] / prior.factor(length=size))
            for name, prior in self.network.priors.items()
        }
        return places | ({"friction": np.log(size)} if self.plan.scale_free else {})

    def at_edge(self, estimates: dict[str, np.ndarray]) -> np.ndarray:
        """Whether each window's interval of each parameter reaches an end of its prior."""
        ends = [
            self.places(estimates, s if s in self.network.suffixes else "")
            for s in ("_q05", "_q95")
        ]
        low, high = (np.array([end[name] for name in self.trap.parameters]) for end in ends)
        return (low < EDGE) | (high > 1 - EDGE)

    def candidates(self, positions: np.ndarray, frames: np.ndarray, dt: float) -> list[Windows]:
        """A track's windows at each stride that the network can read, the most telling first."""
        fewest, most = self.window_lengths
        strides = self._strides(dt, len(frames) // fewest)
        cuts = (Windows.cut(positions, frames, stride, fewest, most) for stride in strides)
        found = [windows for windows in cuts if windows and np.ptp(windows.positions) > 0]
        return sorted(found, key=self._doubt) if len(found) > 1 else found

    def _strides(self, dt: float, largest: int) -> list[int]:
        if self.plan.scale_free:
            every = [2**n for n in range(largest.bit_length())]
            return [self.settings.stride] if self.settings.stride else every
        return [self.trained_stride(dt)]

    def trained_stride(self, dt: float) -> int:
        """The stride that gives samples as far apart as those that the network was trained on."""
        stride = self.settings.stride or max(round(self.trap.dt / dt), 1)
        if abs(stride * dt / self.trap.dt - 1) > 0.02:
            raise SptlabError(
                f"The network of {self.settings.weights} was trained on samples {self.trap.dt:g} s "
                f"apart, and these are {stride * dt:g} s. Change stride=, or train with "
                f"data.trap.dt={stride * dt:g}."
            )
        return stride

    def _doubt(self, windows: Windows) -> tuple[int, float, float]:
        """How many parameters reach the edge of their prior, and how wide the intervals are.

        Between the two stands how far a window falls short of seeing the whole field: both wells,
        or several periods. An estimate from a part fails unless the model is exactly right.
        """
        paths = windows.paths(windows.spread(PROBES))
        estimates = self.network.read(paths)
        shortfall = self.field.unseen(windows, paths, estimates, self.trap.dt)
        low, high = self.places(estimates, "_q05"), self.places(estimates, "_q95")
        edges = np.sum(self.at_edge(estimates).mean(axis=1) > 0.5)
        widths = [high[name] - low[name] for name in self.trap.parameters]
        widths.append(np.log(estimates["friction_q95"] / estimates["friction_q05"]))
        width = np.log(np.mean(widths, axis=1)).mean()
        return int(edges), max(shortfall, 0), float(width - np.log(windows.count) / 2)


def _load(settings: Settings) -> Calibrator:
    if settings.weights:
        network, _ = store.load(Calibrator, settings.weights.expanduser())
        trained = network.architecture.trap.field
        if settings.field not in (None, trained):
            raise SptlabError(
                f"The network of {settings.weights} was trained on the {trained} field, not on "
                f"{settings.field}. Leave out field= or weights=."
            )
        return network
    if settings.field is None:
        raise SptlabError(f"field= is needed. Choose from: {', '.join(FIELDS)}.")
    if settings.field not in FIELDS:
        mend = "For a field of your own, give weights=RUN."
        raise SptlabError(f"{unknown('field', settings.field, FIELDS)} {mend}")
    return store.load(Calibrator, store.shipped()[f"calibrate_{settings.field}"])[0]
