"""A damaged file gives sound tracks or one message, and nothing else."""

import io
import json
import random
import re
import warnings
import zipfile
from functools import cache, reduce
from pathlib import Path

import gsd.hoomd
import h5py
import hdf5storage
import numpy as np
import pandas as pd
import pytest
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from sptlab.errors import SptlabError
from sptlab.io import read

XY = np.random.default_rng(0).normal(5, 1, (12, 2)).round(2)
TABLE = pd.DataFrame({"track": np.arange(12) // 6, "frame": np.arange(12) % 6})
TABLE = TABLE.assign(**{"x (µm)": XY[:, 0], "y (µm)": XY[:, 1], "t (s)": TABLE["frame"] / 25})
WORDS = """nan inf -inf 1e308 -1e308 1e-320 -1 0 0.5 2147483648 99999999999999999999999 x y t id
    file label unit None True é ² ١ " ' # % , ; | ( [ < & 1,5 1.2.3 12:30 2024-01-02"""
TOKENS = [word.encode() for word in (*WORDS.split(), "", " ", "\t", "\n", "\r", "\0")]


def saved(save, *arguments, **options):
    save(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def structs(fields, *elements):
    array = np.empty(len(elements), dtype=[(name, object) for name in fields.split()])
    array[:] = list(elements)
    return array


def dump(names, row):
    return "ITEM: UNITS\nreal\n" + "".join(
        f"ITEM: TIME\n{step}\nITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n2\n"
        "ITEM: BOX BOUNDS xy xz yz pp pp pp\n0 11 1\n0 10 0\n0 10 0\n"
        f"ITEM: ATOMS {names}\n{row.format(1, *XY[step])}\n{row.format(2, *XY[step + 6])}\n"
        for step in range(3)
    )


def session():
    spot = '<Spot ID="{0}" FRAME="{0}" POSITION_T="{0}" POSITION_X="{1}" POSITION_Y="{2}"/>\n'
    spots = "".join(spot.format(i, *XY[i]) for i in range(4))
    edges = "".join(f'<Edge SPOT_SOURCE_ID="{i // 2}" SPOT_TARGET_ID="{i}"/>\n' for i in (1, 2, 3))
    return (
        f'<Model spatialunits="nm" timeunits="ms">\n{spots}<Track TRACK_ID="0">\n{edges}</Track>\n'
        '<FilteredTracks>\n<TrackID TRACK_ID="0"/>\n</FilteredTracks></Model>'
    )


def export():
    points = "".join(f'<detection t="{i}" x="{x}" y="{y}"/>\n' for i, (x, y) in enumerate(XY[:4]))
    return f'<Tracks frameInterval="2" timeUnits="ms"><particle>\n{points}</particle></Tracks>'


def snapshots(head, atom, tail=""):
    return "".join(
        head.format(i) + atom.format(1, *XY[i] / 10) + atom.format(2, *XY[i + 6] / 10) + tail
        for i in range(3)
    )


def hdf5(file, arrays):
    with h5py.File(file, "w") as opened:
        opened.update(arrays)


ROWS = [f"{i},{x},{y}" for i, (x, y) in enumerate(XY[:4])]
SEGMENT = (np.tile(XY[:2], 4).reshape(1, -1), [[1, 1, 1, 0], [2, 2, 1, 0]])
SAMPLES = {
    "commas.csv": TABLE.assign(label="a", file="b").to_csv(index=False),
    "times.csv": "Beads\n\n" + TABLE.drop(columns="frame").to_csv(sep=";", decimal=","),
    "spaces.txt": "# x y\n# nm nm\n" + "".join(f"{x} {y}\n" for x, y in XY),
    "wrapped.dump": dump("id type x y z", "{} 1 {} {} 1"),
    "images.dump": dump("id mol mass xs ys ix iy", "{} 1 16 {} {} 0 1"),
    "session.xml": session(),
    "export.xml": export(),
    "stack.npy": saved(np.save, XY.reshape(2, 6, 2)),
    "named.npz": saved(np.savez, x=XY[:, 0], y=XY[:, 1], t=np.arange(12) / 8),
    "named.mat": saved(savemat, {"x": XY[:, 0], "frame": np.arange(12)}),
    "spot_on.mat": saved(savemat, {"a": structs("xy Frame", (XY[:2], [1, 2]), (XY[2:3], 4))}),
    "utrack.mat": saved(savemat, {"a": structs("tracksCoordAmpCG seqOfEvents", SEGMENT)}),
    "book.xlsx": saved(TABLE.to_excel, engine="openpyxl"),
    "sleap.h5": saved(hdf5, {"tracks": XY.reshape(2, 2, 1, 6), "node_names": [b"nose"]}),
    "named.h5": saved(hdf5, {"x": XY[:, 0], "frame": np.arange(12)}),
    "run.h5md": saved(hdf5, {"particles/a/position/value": XY.reshape(6, 2, 2)}),
    "cells.csv": "cell,x\n"
    + "".join(f"{i // 6},{x + i // 6 * 50}\n" for i, (x, _) in enumerate(XY)),
    "wide.csv": "t,x1,y1,x2,y2\n" + "".join(f"{row},{i}.5,1\n" for i, row in enumerate(ROWS)),
    "uneven.csv": TABLE.drop(columns="frame").assign(**{"t (s)": XY[:, 0].cumsum() ** 2}).to_csv(),
    "cellprofiler.csv": "ImageNumber,Location_Center_X,Location_Center_Y,ObjectNumber,"
    "TrackObjects_Label,TrackObjects_ParentImageNumber,TrackObjects_ParentObjectNumber\n"
    + "".join(f"{row},1,1,{i - 1},1\n" for i, row in enumerate(ROWS)),
    "icy.csv": ("track #,0,,,\n,,t,x,y\n" + "".join(f",,{row}\n" for row in ROWS)) * 2,
    "icy.xml": f"<root><trackgroup>{export().replace('particle', 'track')}</trackgroup></root>",
    "deeplabcut.csv": "scorer,n,n,n\nbodyparts,a,a,a\ncoords,x,y,likelihood\n"
    + "".join(f"{row},0.9\n" for row in ROWS),
    "sleap.csv": "frame_idx,a.x,a.y,track\n" + "".join(f"{row},fly\n" for row in ROWS),
    "mtrack2.txt": "Frame\tX1\tY1\tFlag1\n"
    + "".join(f"Tracks {i} to {i}\n" + "\t*\n".join([*ROWS, ""]) for i in "12").replace(",", "\t"),
    "points.mdf": "MTrackJ 1 Data File\nCluster 1\nTrack 1\n"
    + "".join(f"Point {row.replace(',', ' ')} 1 {row[0]} 1\n" for row in ROWS)
    + "End\n",
    "run.xyz": snapshots(
        '2\nLattice="1 0 0 0 1 0 0 0 1" Properties=id:I:1:pos:R:3 step={}\n', "{} {} {} 0\n"
    ),
    "XDATCAR": snapshots(
        "a\n2\n1 0 0\n0 1 0\n0 0 1\nLi\n2\nDirect configuration= {}\n", "{1} {2} 0\n"
    ),
    "run.gro": snapshots("t= {}\n2\n", "    1SOL     OW{:5}{:8.3f}{:8.3f}   0.000\n", "1 1 1\n"),
    "run.data": "run\n2 atom types\nMasses\n1 16\n2 1\n"
    "Atoms # full\n1 1 1 0 0 0 0\n2 1 2 0 0 0 0\n",
}


def write_gsd(name):
    with gsd.hoomd.open(name, "w") as file:
        for step in range(3):
            frame = gsd.hoomd.Frame()
            frame.configuration.step, frame.configuration.box = step, [20, 20, 20, 0, 0, 0]
            frame.particles.N, frame.particles.position = 2, np.c_[XY[step::6], [0, 1]]
            file.append(frame)


def write_tdms(name):
    with TdmsWriter(name) as file:
        file.write_segment([ChannelObject("DAQ", "x", XY[:, 0], {"wf_increment": 0.1})])


def write_bluelake(name):
    with h5py.File(name, "w") as file:
        file.attrs["Bluelake version"] = "2"
        force = file.create_dataset("Force HF/Force 1x", data=XY[:, 0])
        force.attrs.update({"Start time (ns)": 2, "Stop time (ns)": 3, "Sample rate (Hz)": 10})
        calibration = file.create_group("Calibration/1/Force 1x")
        calibration.attrs.update({"Stop time (ns)": 1, "Response (pN/V)": 7})


def write_slp(name):
    names = "instance_id,instance_type,frame_id,track,from_predicted,point_id_start"
    points = np.rec.fromarrays([*XY.T, XY[:, 0] > 0], names="x,y,visible")
    with h5py.File(name, "w") as file:
        skeleton = {"skeletons": [{"nodes": [{"id": 0}]}], "nodes": [{"name": "nose"}]}
        file.create_group("metadata").attrs.update(json=json.dumps(skeleton), format_id=1.2)
        file.update(tracks_json=[b'[0, "a"]'], points=points, pred_points=points)
        frames = [(i, 0, i) for i in range(4)]
        file["frames"] = np.rec.fromrecords(frames, names="frame_id,video,frame_idx")
        instances = [(i, i % 2, i, 0, -1, i) for i in range(4)]
        file["instances"] = np.rec.fromrecords(instances, names=names)


BTRACK = {
    "objects/a/coords": np.c_[TABLE["frame"], XY, np.zeros((12, 2))],
    "tracks/a/tracks": np.arange(12),
    "tracks/a/map": [[0, 6], [6, 12]],
}
WRITERS = {  # of the formats whose libraries write only to a path
    "run.gsd": write_gsd,
    "signal.tdms": write_tdms,
    "bluelake.h5": write_bluelake,
    "project.slp": write_slp,
    "btrack.h5": lambda name: hdf5(name, BTRACK),
    "fixed.h5": lambda name: TABLE.to_hdf(name, key="a"),
    "table.h5": lambda name: TABLE.set_axis([*"ab", "x", "y", "t"], axis=1)[:6].to_hdf(
        name, key="a", format="table"
    ),
    "new.mat": lambda name: hdf5storage.savemat(name, {"x": XY[:, 0]}, format="7.3"),
}


@cache
def sample(name):
    if name in WRITERS:
        with warnings.catch_warnings(action="ignore"):  # PyTables warns of its own pickles
            WRITERS[name](name)
        return Path(name).read_bytes()
    return SAMPLES[name] if isinstance(SAMPLES[name], bytes) else SAMPLES[name].encode()


def damaged(content, rng):
    """With a word, a line or a byte changed, or cut short."""
    kind = rng.choice(["word", "word", "word", "words", "line", "byte", "byte", "cut"])
    pattern = {"line": rb"[^\n]*\n", "byte": rb".", "cut": rb"."}.get(kind, rb"[\w.+-]+")
    found = rng.choice(list(re.finditer(pattern, content, re.DOTALL)) or [None])
    if found is None or kind == "cut":
        return content[: found.start()] if found else content
    choices = {"line": [b"", found[0] * 2], "byte": [rng.randbytes(1)]}.get(kind, TOKENS)
    if kind == "words":
        return content.replace(found[0], rng.choice(choices))
    return content[: found.start()] + rng.choice(choices) + content[found.end() :]


def write_case(name, seed):
    """In an archive, it is mostly the member with the data that is damaged."""
    rng, content = random.Random(f"{name}{seed}"), sample(name)
    faults = range(seed and rng.choice([1, 1, 2, 3]))
    if not content.startswith(b"PK") or rng.random() < 0.1:
        Path(name).write_bytes(reduce(lambda text, _: damaged(text, rng), faults, content))
        return
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(name, "w") as new:
        for member in old.namelist():
            own = faults if re.search(r"sheet1|[xt]\.npy", member) else ()
            new.writestr(member, reduce(lambda text, _: damaged(text, rng), own, old.read(member)))


def check(name):
    if name == "run.data":
        Path("a.dump").write_text(SAMPLES["wrapped.dump"])
        tracks = read("a.dump", topology=name, molecules=True)
    else:
        tracks = read(name, **({"molecules": True} if name == "images.dump" else {}))
    assert np.isfinite(tracks.positions).all() and np.isfinite(tracks.dt).all()
    assert tracks.dt.min() > 0 and tracks.lengths.min() > 0
    assert not tracks.index().duplicated(["file", "track"]).any()
    sound = tracks.without_faulty()
    assert (np.diff(sound.frames)[np.diff(sound.owner) == 0] > 0).all()


@pytest.mark.integration
@pytest.mark.parametrize("name", [*SAMPLES, *WRITERS])
@pytest.mark.parametrize("cases", [40, pytest.param(1500, marks=pytest.mark.slow)])
def test_damaged_files(name, cases):
    for seed in range(cases):  # the first is undamaged
        write_case(name, seed)
        try:
            check(name)
        except SptlabError as error:
            assert seed and str(error).startswith((f"{name}: ", "a.dump: "))
