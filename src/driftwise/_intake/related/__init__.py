"""Tables that tell of the rows' entities: their events, and their attributes."""
