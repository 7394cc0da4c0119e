"""From a log of events to rows with outcomes: one for each entity and cut-off."""
