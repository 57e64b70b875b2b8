"""GraphQL over HTTP, its guards, the explorer page, and MCP."""
