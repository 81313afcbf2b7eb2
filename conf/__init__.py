"""Hydra config groups; installed as `sptlab.conf`."""
