"""One adapter for each agent framework. Each takes a local or a remote policy."""
