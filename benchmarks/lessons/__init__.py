"""Whether lessons are written only where there is something to learn, and whether trials judge rightly."""
