"""Serial Numba kernels. Each releases the GIL and works on a block of rows."""
