"""Remove speckle without ground truth."""

__version__ = "0.1.0"
