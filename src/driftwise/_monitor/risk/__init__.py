"""Risk, sets, intervals and the outlook, which need no assumption."""
