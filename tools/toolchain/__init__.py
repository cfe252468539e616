"""Find an installed ROCm, or install a compiler and the HIP headers without root."""
