"""From a config to a run folder. Only this layer uses Hydra, Lightning and W&B."""
