"""Devices, occupancy, the roofline and matrix instructions."""
