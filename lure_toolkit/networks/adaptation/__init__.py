"""Adapting the shipped network to a user's noisy images."""
