"""Looking after a store: the doctor, and the move to another embedding model."""
