"""The shipped network: its architecture, its denoiser, and the program that trains it."""
