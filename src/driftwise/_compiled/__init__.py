"""What every kernel stands on: the decorator, state objects and vector arithmetic."""
