"""Files and frames, read as typed batches."""
