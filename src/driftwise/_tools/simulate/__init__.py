"""Drifting streams whose truth is known."""
