"""Features of a row from the events of its entity in another table."""
