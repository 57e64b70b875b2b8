"""Answers to questions: rankings, actions, plans, judgements and texts for prompts."""
