import pytest

from sptlab.errors import SptlabError
from sptlab.io import read

# (frame, x): a track that splits, a pair that the filters hide, and a lone spot.
SPOTS = [(0, 0), (1, 1), (2, 2), (2, -2), (3, 3), (3, -3), (0, 7), (1, 8), (0, 9)]
EDGES = {0: [(0, 1), (1, 2), (3, 1), (2, 4), (5, 3)], 1: [(6, 7)]}
EXPORT = """<?xml version="1.0" encoding="UTF-8"?>
<Tracks spaceUnits="nm" frameInterval="20.0" timeUnits="ms">
  <particle><detection t="4" x="1000" y="0" z="0"/><detection t="6" x="0" y="500" z="0"/></particle>
  <particle><detection t="4" x="2000" y="0" z="0"/></particle>
</Tracks>"""


def session(edges=EDGES):
    spots = "".join(
        f'<Spot ID="{i}" name="ID{i}" FRAME="{frame}" POSITION_T="{2 * frame}" '
        f'POSITION_X="{x}" POSITION_Y="{frame}" POSITION_Z="0" QUALITY="{i}"/>'
        for i, (frame, x) in enumerate(SPOTS)
    )
    tracks = "".join(
        f'<Track TRACK_ID="{track}">'
        + "".join(f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>' for a, b in links)
        + "</Track>"
        for track, links in edges.items()
    )
    return (
        '<TrackMate><Model spatialunits="micron" timeunits="min">'
        f"<AllSpots><SpotsInFrame>{spots}</SpotsInFrame></AllSpots><AllTracks>{tracks}</AllTracks>"
        '<FilteredTracks><TrackID TRACK_ID="0"/></FilteredTracks></Model></TrackMate>'
    )


def test_a_session_is_cut_at_its_branches(write):
    tracks = read(write("session.xml", session()))
    assert tracks.ids.tolist() == ["0_1", "0_2", "0_3"]
    assert tracks.positions[:, 0].tolist() == [0, 1, 2, 3, -2, -3]
    assert tracks.channels["QUALITY"].tolist() == [0, 1, 2, 4, 3, 5]
    assert (tracks.unit, tracks.sources[0].dt, tracks.faults) == ("µm", 120, {})
    assert tracks.sources[0].dropped == {"in a filtered track": 2, "in no track": 1}


def test_the_simple_export(write):
    tracks = read(write("tracks.xml", EXPORT))
    assert (tracks.ids.tolist(), tracks.frames.tolist()) == ([0, 1], [4, 6, 4])
    assert tracks.positions.tolist() == [[1, 0], [0, 0.5], [2, 0]]
    assert tracks.sources[0].dt == 0.02


def test_an_interval_in_frames_is_no_interval(write):
    (source,) = read(write("tracks.xml", EXPORT.replace('"ms"', '"frame"'))).sources
    assert source.dt is None
    assert "no unit of time" in source.notes[0]


def test_a_recording_saved_in_two_forms_counts_once(write):
    write("run/tracks.xml", EXPORT)
    write("run/spots.csv", "TRACK_ID,FRAME,POSITION_X,POSITION_Y\n0,4,1,0\n0,6,0,.5\n1,4,2,0\n")
    (source,) = read("run").sources
    assert "Passed over spots.csv, a copy of tracks.xml." in source.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EXPORT[:-30], r"cannot be read as TrackMate.*line 4"),
        (EXPORT.replace('"2000"', '"far"'), "detection 3, column 'x': 'far' is not a number"),
        ('<!DOCTYPE a [<!ENTITY b "1">]>' + EXPORT.split("\n", 1)[1], "EntitiesForbidden"),
        ("<html></html>", "no TrackMate spots"),
        (session({}), r"no tracked points \(9 in no track\)"),
        (session({0: [(0, 99)]}), "a spot that is not in the file"),
    ],
    ids=range(6),
)
def test_bad_xml_gets_one_message(write, text, message):
    with pytest.raises(SptlabError, match=message):
        read(write("a.xml", text))
