"""Images with their metadata, in and out."""

from lure_toolkit.runtime.atomic import atomic_path, check_target

from .finding import find_files, find_inputs
from .formats import IMAGE_SUFFIXES
from .opening import open_on_demand, open_scene
from .reading import read
from .scene import Scene
from .series import find_volumes
from .writing import Output, check_output, write

__all__ = [
    "IMAGE_SUFFIXES",
    "Output",
    "Scene",
    "atomic_path",
    "check_output",
    "check_target",
    "find_files",
    "find_inputs",
    "find_volumes",
    "open_on_demand",
    "open_scene",
    "read",
    "write",
]
