"""Whether a report finds what was planted and nothing else, and how long it takes."""
