"""HDF5 files: those of pandas (trackpy, DeepLabCut), SLEAP, btrack, H5MD, Bluelake; arrays."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sptlab.errors import SptlabError, unknown
from sptlab.io.arrays import chosen, named_table
from sptlab.io.dataframes import frame_table, stored_frame
from sptlab.io.files import MAX_BYTES, check_size, needs, open_seekable, parsing
from sptlab.io.md.binary import h5md_table
from sptlab.io.options import ReadOptions
from sptlab.io.signals import bluelake_table
from sptlab.io.tabular.table import NoTracksError, Table, check_points
from sptlab.io.tabular.trackers import INTERPOLATED
from sptlab.tracks import Source

SLEAP_AXES = ("track", "xy", "node", "frame")  # of an analysis file that does not name them
IMAGE = 16  # pixels: an array that is larger along each of three axes is no list of points
PLUGINS = range(32001, 32768)  # the numbers of the compression filters that h5py lacks


@contextmanager
def open_hdf5(path: Path, kind: str) -> Iterator[Any]:
    """Open a file with h5py, and turn the library's errors into one message."""
    h5py = needs("h5py", kind, extra="hdf5")
    with parsing(kind), open_seekable(path, float("inf")) as stream, h5py.File(stream) as file:
        yield file


def datasets_in(group: Any, path: Path) -> dict[str, Any]:
    """Return the datasets under a group by path, once their sizes and filters are checked.

    Stacks of images, which may lie beside the tracks, are left out.
    """
    found = {}

    def visit(name: str, item: Any) -> None:
        if (
            not hasattr(item, "dtype")
            or item.ndim > 3
            or (item.ndim == 3 and min(item.shape) > IMAGE)
        ):
            return
        filters = item.id.get_create_plist()
        if any(filters.get_filter(i)[0] in PLUGINS for i in range(filters.get_nfilters())):
            raise SptlabError("it is compressed with Blosc or the like. Save it with zlib.")
        if item.external or item.is_virtual:
            raise SptlabError(f"its array {name} is kept in another file. Save it as one file.")
        found[name] = item

    group.visititems(visit)
    check_size(sum(item.nbytes for item in found.values() if item.shape), path)
    return found


def read(path: Path, options: ReadOptions) -> Table:
    """Read an HDF5 file by the layout that it has."""
    with open_hdf5(path, "HDF5") as file:
        if "h5md" in file:
            return h5md_table(file, options)
        if "tracks" in file and "node_names" in file:
            return _sleap_analysis(file, options)
        if "Bluelake version" in file.attrs:
            return bluelake_table(file)
        if "DataSetInfo" in file:
            raise NoTracksError("it is an Imaris image. Export the statistic Position as CSV.")
        if "tracks_json" in file and "instances" in file:
            return _sleap_project(file, path)
        datasets = datasets_in(file, path)
        if any(re.fullmatch(r"particles/[^/]+/position/value", name) for name in datasets):
            return h5md_table(file, options)
        if "objects" in file and any(name.endswith("/coords") for name in datasets):
            return _btrack(file, options)
        stores = {name.rpartition("/")[0] for name in datasets if "/meta/" not in name}
        if stores := {name for name in stores if name and "pandas_type" in file[name].attrs}:
            return _pandas(file, stores, options)
        arrays = {name: item for name, item in datasets.items() if item.dtype.kind in "iufV"}
        arrays = {name: item[()] for name, item in chosen(arrays, options).items() if item.shape}
    if len({name.rpartition("/")[0] for name in arrays}) == 1:
        arrays = {name.rpartition("/")[2]: array for name, array in arrays.items()}
    return named_table(arrays, options, "HDF5 arrays", first_id=0)


def _one_of(names: list[str], options: ReadOptions, kind: str) -> str:
    if options.variable and options.variable not in names:
        raise unknown("variable", options.variable, names)
    if len(names) > 1 and not options.variable:
        raise SptlabError(f"it has the {kind} {', '.join(names[:20])}. Choose with variable=.")
    return options.variable or names[0]


def _pandas(file: Any, stores: set[str], options: ReadOptions) -> Table:
    """One stored DataFrame or, as trackpy's PandasHDFStore writes them, one for each frame."""
    names = sorted(name for name in stores if re.fullmatch(r"Frame_\d+", name))
    if not names or options.variable:
        names = [_one_of(sorted(stores), options, "tables")]
    passed: set[str] = set()
    frames = [stored_frame(file[name], passed) for name in names]
    rows = pd.concat([frame for frame in frames if len(frame)] or frames)
    note = f"Passed over, as pickles can run code: the columns {', '.join(sorted(passed))}."
    table = frame_table(rows, options, "pandas HDF5")
    return table.with_notes(*[note] * bool(passed)).using("variable")


def _sleap_rows(points: np.ndarray, nodes: list[str], **columns: Any) -> pd.DataFrame:
    """The columns of SLEAP's own CSV, from `points` (instances, nodes, 2)."""
    check_points(points.size // 2)
    names = [f"{node}.{axis}" for node in nodes for axis in "xy"]
    return pd.DataFrame(points.reshape(-1, len(names)), columns=names).assign(**columns)


def _sleap_analysis(file: Any, options: ReadOptions) -> Table:
    """A dense array over all tracks and frames, which is mostly empty, so read track by track."""
    array = file["tracks"]
    axes = list(json.loads(array.attrs["dims"]) if "dims" in array.attrs else SLEAP_AXES)
    if "dims" not in array.attrs and not file.attrs.get("transpose", True):
        axes.reverse()
    along = axes.index("track")
    others = [[a for a in axes if a != "track"].index(name) for name in ("frame", "node", "xy")]
    if array.nbytes > min(10 * MAX_BYTES, MAX_BYTES * array.shape[along]):
        raise SptlabError("its array of tracks is larger than the limit. Export it as CSV.")
    nodes = [name.decode() for name in file["node_names"][()]]
    names = [name.decode() for name in file.get("track_names", ())]
    blocks = []
    for track in range(array.shape[along]):
        points = array[(slice(None),) * along + (track,)].transpose(others)
        frames = np.flatnonzero(np.isfinite(points).any(axis=(1, 2)))
        name = names[track] if track < len(names) else str(track) if array.shape[along] > 1 else ""
        blocks.append(_sleap_rows(points[frames], nodes, frame_idx=frames, track=name))
    return Table(pd.concat(blocks, ignore_index=True), Source("", "SLEAP analysis"))


def _sleap_project(file: Any, path: Path) -> Table:
    """A .slp file. An instance that the user placed takes the place of its track's prediction."""
    check_size(sum(file[name].nbytes for name in ("instances", "points", "pred_points")), path)
    metadata = json.loads(file["metadata"].attrs["json"])
    if len(metadata["skeletons"]) != 1:
        raise SptlabError("this SLEAP project has several skeletons. Export an analysis file.")
    skeleton = metadata["skeletons"][0]
    order = skeleton.get("nx_graph", skeleton)["nodes"]
    nodes = [metadata["nodes"][node["id"]]["name"] for node in order]
    instances, frames = pd.DataFrame(file["instances"][()]), file["frames"][()]
    instances = instances[~instances["instance_id"].isin(instances["from_predicted"])]
    is_placed = instances["instance_type"] == 0
    keys = pd.MultiIndex.from_frame(instances[["frame_id", "track"]])
    instances = instances[is_placed | ~keys.isin(keys[is_placed])]

    points = np.empty((len(instances), len(nodes), 2))
    for kind, name in enumerate(("points", "pred_points")):
        own = (instances["instance_type"] == kind).to_numpy()
        first = instances["point_id_start"].to_numpy(np.int64)[own]
        stored = file[name][()][first[:, None] + np.arange(len(nodes))]
        is_visible = stored["visible"].astype(bool)[..., None]
        points[own] = np.where(is_visible, np.stack([stored["x"], stored["y"]], -1), np.nan)
    if file["metadata"].attrs["format_id"] < 1.1:  # its origin was a pixel's corner, not its centre
        points -= 0.5
    names = np.array([json.loads(track)[1] for track in file["tracks_json"]] + [""])
    frames = frames[pd.Index(frames["frame_id"]).get_indexer(instances["frame_id"])]
    columns = {"frame_idx": frames["frame_idx"].astype(np.int64), "video": frames["video"]}
    rows = _sleap_rows(points, nodes, track=names[instances["track"]], **columns)
    return Table(rows, Source("", "SLEAP project"))


def _btrack(file: Any, options: ReadOptions) -> Table:
    """Each track lists its objects by row. A negative entry is a point that btrack filled in."""
    if not file.get("tracks"):
        raise NoTracksError("this btrack file has objects but no tracks. Save it after tracking.")
    kind = _one_of(list(file["tracks"]), options, "object types")
    group = file["tracks"][kind]
    if "f_expr" in group.attrs:
        raise SptlabError("its tracks refer to filtered objects. Export them from btrack as CSV.")
    objects, rows, ranges = file["objects"][kind]["coords"][()], group["tracks"][()], group["map"]
    ids = group["LBEPR"][:, 0] if "LBEPR" in group else np.arange(len(ranges)) + 1
    track = np.repeat(ids, ranges[:, 1].astype(np.int64) - ranges[:, 0])
    points = pd.DataFrame(objects[rows[rows >= 0], :4], columns=["frame", "x", "y", "z"])
    source = Source("", "btrack HDF5", dropped={INTERPOLATED: int(np.sum(rows < 0))})
    return Table(points.assign(track=track[rows >= 0]), source, used=("variable",))
