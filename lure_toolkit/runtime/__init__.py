"""Threads, compilation, seeds, progress bars, safe writing and the cluster."""
