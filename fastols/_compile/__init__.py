"""All that touches the internals of Numba, llvmlite or CPython, and the threads that run kernels."""
