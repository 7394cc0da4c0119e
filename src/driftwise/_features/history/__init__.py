"""HistoryStage features: what earlier rows and labels say of this row's groupings."""
