"""Wavesmith: port CUDA to AMD, and judge GPU optimisations, from any coding agent."""

__version__ = "0.1.0"
