"""The test-then-train loop, pending labels, keys and metrics."""
