"""Risk figures that need no assumption, their audit, and what changed."""
