"""What an owner reads: statistics, the report, the map and transcripts."""
