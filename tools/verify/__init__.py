"""Differential tests of kernels."""
