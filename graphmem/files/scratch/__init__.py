"""Holding a checked file on disk until it can be written."""
