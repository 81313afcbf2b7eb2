"""The one way in: files, folders, DataFrames and arrays to Tracks."""

from sptlab.io.options import ReadOptions
from sptlab.io.reader import read

__all__ = ["ReadOptions", "read"]
