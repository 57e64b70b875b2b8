"""What a process holds: the store, the embedder, and each policy's replica and snapshots."""
