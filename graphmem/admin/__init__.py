"""Looking after a store: the doctor, re-embedding, publishing and statistics."""
