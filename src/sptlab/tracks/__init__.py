"""The one data type: ragged tracks in flat arrays, with units."""

from sptlab.tracks.core import AXES, MICRON, Source, Tracks

__all__ = ["AXES", "MICRON", "Source", "Tracks"]
