"""Images with their metadata, in and out."""

from .atomic import atomic_path
from .formats import IMAGE_SUFFIXES, check_output, read, write
from .scene import Scene

__all__ = ["IMAGE_SUFFIXES", "Scene", "atomic_path", "check_output", "read", "write"]
