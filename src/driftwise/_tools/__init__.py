"""Commands with a method of their own: forecast, window and simulate."""
