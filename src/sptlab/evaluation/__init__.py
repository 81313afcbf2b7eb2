"""Metrics, and evaluators that see only predictions and truth."""
