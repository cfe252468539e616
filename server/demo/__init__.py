"""`wavesmith demo`, and the CUDA project that it works on."""
