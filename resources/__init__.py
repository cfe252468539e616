"""Read-only views that the server offers as MCP resources."""
