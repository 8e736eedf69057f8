"""Numba kernels for the CPU. They work on C-contiguous float32 arrays and know nothing of torch."""
