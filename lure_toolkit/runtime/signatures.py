"""What a user's function says about itself."""

import inspect
from annotationlib import Format
from collections.abc import Mapping
from typing import Any


def signature_of(function: Any) -> inspect.Signature:
    """Return the signature with its annotations as text, since their names may be undefined."""
    return inspect.signature(function, annotation_format=Format.STRING)


def keywords_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of a function, or none if it has no signature."""
    try:
        return signature_of(function).parameters
    except TypeError, ValueError:
        return {}


def name_of(function: Any) -> str:
    """Return the name of a function, a partial or a callable object."""
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__)
