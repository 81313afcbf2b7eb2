from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.integration


def test_every_figure(whole_paper):
    _, results = whole_paper("self-diffusion")
    assert results.loc["test accuracy", "paper"] == 0.952
    assert results.loc["D over the truth, escape_gaussian", "ours"] == pytest.approx(1, abs=0.1)
    assert results.loc["share of the ions that stay anomalous (simulated stand-in)", "ours"] > 0.5


def test_a_dump_gives_its_salt_and_the_d_of_its_water(tiny):
    types = [1] * 40 + [3, 4] * 2
    paths = np.random.default_rng(0).normal(size=(250, len(types), 3)).cumsum(axis=0)
    paths[:, 40:] *= 10
    lines = ["ITEM: UNITS", "real"]
    for frame, positions in enumerate(paths):
        lines += ["ITEM: TIME", 1000 * frame, "ITEM: TIMESTEP", 1000 * frame]
        lines += ["ITEM: NUMBER OF ATOMS", len(types), "ITEM: BOX BOUNDS pp pp pp", *["0 90"] * 3]
        lines += ["ITEM: ATOMS id type xu yu zu"]
        lines += [f"{i + 1} {types[i]} {x} {y} {z}" for i, (x, y, z) in enumerate(positions)]
    Path("brine.lammpstrj").write_text("\n".join(map(str, lines)) + "\n")
    _, results = tiny("self-diffusion/fig16", "brine.lammpstrj")
    ours = results.loc["D of water at 14.0 wt% (m²/s) (your files)", "ours"]
    assert ours == pytest.approx(0.5e-8, rel=0.05)
