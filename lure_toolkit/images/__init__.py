"""What an input is: its axes, bands, scales and gaps, and its windows and tiles.

Every public entry point calls `open_images`, and the layers above it work on the `Image` objects
that it returns.
"""

from lure_toolkit.images.image import Image
from lure_toolkit.images.inputs import ImageSet, open_images
from lure_toolkit.images.scales import Scale

__all__ = ["Image", "ImageSet", "Scale", "open_images"]
