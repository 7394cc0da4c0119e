"""Keyed replays on Dask."""
