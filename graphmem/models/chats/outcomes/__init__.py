"""Advice on chats from outcomes: an action is worth what followed it in like turns."""
