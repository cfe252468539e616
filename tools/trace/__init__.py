"""Profiler output: readers fill one event table, and the analyses know no format."""
