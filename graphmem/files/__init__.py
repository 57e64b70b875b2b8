"""Experience files, in and out."""
