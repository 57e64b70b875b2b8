"""Adding, changing and erasing nodes, each in one atomic batch."""
