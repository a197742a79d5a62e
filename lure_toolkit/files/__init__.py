"""Images with their metadata, in and out."""

from .atomic import atomic_path, check_target
from .finding import find_inputs
from .formats import IMAGE_SUFFIXES, check_output, is_tiff, read, write
from .mosaic import read_region, read_sample, stand_in
from .scene import Scene

__all__ = [
    "IMAGE_SUFFIXES",
    "Scene",
    "atomic_path",
    "check_output",
    "check_target",
    "find_inputs",
    "is_tiff",
    "read",
    "read_region",
    "read_sample",
    "stand_in",
    "write",
]
