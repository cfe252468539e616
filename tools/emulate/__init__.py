"""Run HIP programs on the CPU, with the waves of an AMD target. docs/emulator.md explains how."""
