"""Parses a file's bytes into rows, columns and single values."""
