"""Images with their metadata, in and out."""

from .atomic import atomic_path, check_target
from .finding import find_inputs
from .formats import IMAGE_SUFFIXES, check_output, read, write
from .scene import Scene

__all__ = [
    "IMAGE_SUFFIXES",
    "Scene",
    "atomic_path",
    "check_output",
    "check_target",
    "find_inputs",
    "read",
    "write",
]
