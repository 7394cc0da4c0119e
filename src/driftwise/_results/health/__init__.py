"""One verdict on how a model is doing now. docs/health.md says how it is reached."""
