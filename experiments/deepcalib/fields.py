"""The paper's four examples."""

from dataclasses import dataclass

from ..lab import Lab, Run

CLASSICAL = {
    "variance": "variance method",
    "autocorrelation": "autocorrelation method",
    "potential": "potential method",
    "extrema": "extrema method",
    "forma": "FORMA",
}
QUANTITIES = {
    "k": "stiffness",
    "L": "distance of the wells",
    "barrier": "barrier",
    "gamma_omega": "rotation",
    "k_low": "low stiffness",
    "k_high": "high stiffness",
    "period": "period",
}
UNUSED = ("power_spectrum", "forma")  # baselines of the harmonic trap that the paper does not show


@dataclass(frozen=True)
class Example:
    field: str
    score: str  # what `mae` is the mean absolute error of
    classical: tuple[str, ...]  # the baselines that the paper shows
    recording: str
    stride: int  # of the recording, whose frames are 10 ms apart
    windows: int

    def runs(self, lab: Lab) -> list[Run]:
        test, validation = lab.size((60, 0), (10_000, 1000), (100_000, 10_000))
        overrides = [f"data.test_size={test}", f"data.validation_size={validation}"]
        overrides += [f"baselines.{name}=null" for name in UNUSED if self.field == "harmonic"]
        return lab.runs(f"calibrate_{self.field}", *overrides)


HARMONIC = Example(
    "harmonic", "ln k", ("variance", "autocorrelation"), "Data_Example1b.mat", 1, 400
)
DOUBLE_WELL = Example(
    "double_well", "L / 2 µm and ln ΔU", ("potential", "extrema"), "Data_Example2b.mat", 5, 900
)
ROTATIONAL = Example(
    "rotational", "ln k and γΩ / 20 fN/µm", ("forma",), "Data_Example3b.mat", 5, 500
)
SWITCHING = Example("switching", "log10 of all three", (), "Data_Example4b.mat", 10, 100)
