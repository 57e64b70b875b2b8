"""A tool-calling agent that starts with an empty memory, and is rated on each task."""
