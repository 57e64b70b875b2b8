"""What builds the manual. None of it is shipped."""
