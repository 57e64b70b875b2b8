"""The service: GraphQL over HTTP, its guards, and the explorer page."""
