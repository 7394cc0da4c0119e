"""How a panel of series is forecast."""
