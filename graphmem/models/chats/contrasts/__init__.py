"""Where like runs part into good and bad by more than chance. Lessons are written from that."""
