"""From bytes to rows, columns and single values."""
