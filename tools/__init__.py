"""The work: typed functions that return pydantic models and know nothing of MCP."""
