"""driftwise models for other libraries. Each module needs the extra of the same name."""
