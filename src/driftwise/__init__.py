"""Prediction on data that changes over time."""

__version__ = "0.1.0"
