"""The service's log and metrics."""
