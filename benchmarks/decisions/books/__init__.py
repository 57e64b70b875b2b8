"""Runbooks in prose. Their texts are model-written, and each was fixed before any method was run on it."""
