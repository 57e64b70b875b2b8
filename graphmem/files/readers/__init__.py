"""From rows to nodes: a reader for each kind of file."""
