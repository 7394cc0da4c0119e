"""How much history a batch model should train on, and how often to retrain it."""
