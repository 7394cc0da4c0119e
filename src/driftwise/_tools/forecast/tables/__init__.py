"""From the tables that users have to a panel of series."""
