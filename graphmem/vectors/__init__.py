"""Embedders, and the in-process nearest-neighbour index."""
