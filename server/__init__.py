"""MCP and the command line, over one registry of tools."""
