"""The decision process alone, with no I/O: graph, backups and solver. States and actions are numbers."""
