"""Chats as states and steps."""
