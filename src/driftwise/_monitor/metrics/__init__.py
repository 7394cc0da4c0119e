"""The running sums that the loop keeps."""
