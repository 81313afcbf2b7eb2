"""The one way in: files, folders, DataFrames and arrays to Tracks."""

from sptlab.io.reader import read
from sptlab.tracks.options import ReadOptions

__all__ = ["ReadOptions", "read"]
