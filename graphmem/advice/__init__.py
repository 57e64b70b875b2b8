"""Answering a question: rankings, actions, plans, explanations and lessons."""
