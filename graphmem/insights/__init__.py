"""What an agent's owner is shown: the records of a report, a map and episodes, and a report as a page."""
