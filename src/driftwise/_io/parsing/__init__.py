"""What cells mean: numbers, labels, ids, times and text."""
