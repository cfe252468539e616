"""Compare stored results, and those of other benchmark programs."""
