"""Alarms: the loss rose and stayed up, or the inputs or the scores changed."""
