"""Images with their metadata, in and out."""

from lure_toolkit.runtime.atomic import atomic_path, check_target

from .finding import find_inputs
from .formats import IMAGE_SUFFIXES, check_output, is_tiff, read, write
from .opening import open_on_demand, open_scene
from .scene import Scene

__all__ = [
    "IMAGE_SUFFIXES",
    "Scene",
    "atomic_path",
    "check_output",
    "check_target",
    "find_inputs",
    "is_tiff",
    "open_on_demand",
    "open_scene",
    "read",
    "write",
]
