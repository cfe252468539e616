"""One module per kind of change. Each `apply` adds edits and findings to one source file."""
