"""Port CUDA source and its build to HIP, keeping its meaning."""
