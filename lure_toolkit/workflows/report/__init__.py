"""Checks of a result that need no clean image, and the pages that show them."""
