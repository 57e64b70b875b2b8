"""What users hold: a memory, and its policies, episodes, rewards and lessons."""
