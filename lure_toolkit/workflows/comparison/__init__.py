"""Several denoisers tuned alike and ranked without a clean image."""
