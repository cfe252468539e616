"""The search behind `autotune`."""
