"""A policy in memory: the one follower of the store's changes, and the owner of its models."""
