"""What an agent's owner is shown: the report, the map, and the episodes behind them."""
