"""From a table of points, as every reader hands it over, to Tracks."""
