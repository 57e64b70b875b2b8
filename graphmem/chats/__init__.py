"""Chats: one neutral form, a reader for each dialect, and masking."""
