"""The launch description that tools share, inputs generated from it, and the comparison of outputs."""
