"""Files and frames become typed batches, and batches become arrays."""
