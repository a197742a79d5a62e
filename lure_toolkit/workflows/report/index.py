"""The page that lists a folder's reports, with the doubtful ones first.

Each report carries its own entry, so the list also holds those of earlier and interrupted runs.
"""

import html
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import quote

from lure_toolkit.runtime.atomic import check_target
from lure_toolkit.workflows.pages import render, write_page
from lure_toolkit.workflows.report.verdict import Verdict

NAME = "index.html"

_ORDER = "error", "failed", "doubtful", "passed", "unchecked"
_HEAD = 2**14  # bytes at the start of a page, which hold its marks
_ENTRY = re.compile(r'<meta name="lure-report" content="([^"]*)">')
_OWN_MARK = '<meta name="lure-index"'


@dataclass(frozen=True)
class Entry:
    """One line of the list. `concerns` counts the checks that did not pass."""

    title: str
    status: str
    text: str
    concerns: int = 0
    link: str | None = None

    @classmethod
    def of(cls, title: str, verdict: Verdict) -> Self:
        """Return the entry of a report."""
        text = " ".join(check.finding for check in verdict.concerns) or "Every check passed."
        return cls(title, verdict.status, text, len(verdict.concerns))

    def as_json(self) -> str:
        """Return it as a report carries it."""
        return json.dumps(asdict(self))


def page_name(source: Path) -> str:
    """Return the name of a file's report, which is never that of the index."""
    name = f"{source.name}.html"
    return f"{source.name}.report.html" if name.lower() == NAME else name


def check_index(folder: Path, *, overwrite: bool) -> None:
    """Raise if the folder has an index that is not ours, and may not be replaced."""
    check_target(folder / NAME, overwrite=overwrite or _OWN_MARK in _head(folder / NAME))


def write_index(folder: Path, errors: Mapping[str, str], unchecked: Mapping[str, str]) -> Path:
    """List the folder's reports and, each with its reason, the files that have none."""
    entries = [Entry(name, "error", text) for name, text in errors.items()]
    entries += [Entry(name, "unchecked", text) for name, text in unchecked.items()]
    entries += filter(None, map(_entry_of, folder.glob("*.html")))
    entries.sort(key=lambda entry: (_ORDER.index(entry.status), -entry.concerns, entry.title))
    page = render("index.html", title="Despeckling reports", entries=entries)
    write_page(folder / NAME, page, overwrite=True)
    return folder / NAME


def _entry_of(path: Path) -> Entry | None:
    if found := _ENTRY.search(_head(path)):
        with suppress(ValueError, TypeError):  # the page was edited
            entry = Entry(**json.loads(html.unescape(found[1])))
            if entry.status in _ORDER:
                return replace(entry, link=quote(os.fsencode(path.name)))
    return None


def _head(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD).decode(errors="replace")
    return ""
