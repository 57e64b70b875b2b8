"""Learning a policy's model, trying it on held-out episodes, and storing both."""
