"""From the text of options to regions, denoisers and their parameters."""

import ast
import os
import pkgutil
import re
import runpy
import sys
from typing import Any


def parse_region(text: str) -> tuple[slice, slice]:
    """Return the rows and columns of ``TOP:BOTTOM,LEFT:RIGHT``."""
    if not (match := re.fullmatch(r"(\d+):(\d+), *(\d+):(\d+)", text.strip())):
        raise ValueError(f"--region must be TOP:BOTTOM,LEFT:RIGHT in pixels, not {text!r}.")
    top, bottom, left, right = map(int, match.groups())
    return slice(top, bottom), slice(left, right)


def parse_params(settings: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fixed values, and the ranges and choices to search."""
    from lure_toolkit.denoisers.parameters import Range

    fixed: dict[str, Any] = {}
    space: dict[str, Any] = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals and text) or text.count(":") > 2:
            raise ValueError(
                f"--param must be NAME=VALUE, NAME=LOW:HIGH or NAME=A,B, not {setting!r}."
            )
        if ":" in text:
            low, high, *step = map(_literal, text.split(":"))
            space[name] = Range(low, high, step=step[0]) if step else (low, high)
        elif "," in text and not text.startswith(("(", "[")):
            space[name] = [_literal(choice) for choice in text.split(",")]
        else:
            fixed[name] = _literal(text)
    return fixed, space


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text).strip())
    except ValueError, SyntaxError:
        return text.strip()


def import_denoiser(name: str) -> Any:
    """Return a built-in name as it is, and import ``module:function`` or ``file.py:function``."""
    module, _, attribute = name.rpartition(":")
    if not module:
        return name
    sys.path.insert(0, os.getcwd())
    try:
        if module.endswith(".py"):
            return runpy.run_path(module)[attribute]
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise ValueError(f"{name} cannot be imported: {type(error).__name__}: {error}") from error
