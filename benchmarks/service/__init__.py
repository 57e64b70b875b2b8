"""Checks of a running `graphmem serve`: `kills` and `soak`. They count errors, and time nothing."""
