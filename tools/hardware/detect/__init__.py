"""Find the GPUs of this machine, or of the one that a saved report came from."""
