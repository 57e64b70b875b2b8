"""The schema, and running a query against it within limits."""
