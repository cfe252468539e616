"""What every tool stands on: errors, settings, paths, progress, processes and caches."""
