"""What numba kernels share: how they are compiled and cached, and small building blocks."""
