"""The default model: cheap experts at several time scales, mixed online."""
