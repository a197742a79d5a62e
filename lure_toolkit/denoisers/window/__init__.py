"""One-pass filters of a square window, in Numba."""
