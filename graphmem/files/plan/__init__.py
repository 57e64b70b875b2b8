"""What an import will change: which episode each run is, its rating, and the writes that follow."""
