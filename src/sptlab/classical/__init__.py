"""Estimators that need no training."""
