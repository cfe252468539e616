"""Give a project's build a HIP path."""
