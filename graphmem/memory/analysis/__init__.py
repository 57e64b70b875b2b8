"""Rule 7 on a stored policy: running an analysis, keeping its result, and applying it."""
