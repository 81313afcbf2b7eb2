"""The methods, each in a folder of its own with the same file names for the same jobs."""
