"""The `Denoiser` interface and the built-in methods."""
