"""Wavelet shrinkage, on PyWavelets."""
