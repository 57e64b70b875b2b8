"""Numerics only, no I/O. States and actions are small integers here. docs/values.md numbers the rules."""
