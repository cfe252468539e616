"""Facts as data files with their sources, and their loaders."""
