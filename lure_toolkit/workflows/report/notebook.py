"""A tuning result as a notebook shows it."""

import math
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from lure_toolkit.images import Image, ImageSet
from lure_toolkit.images.axes import Window
from lure_toolkit.tuning import TuningResult

_MOST_VALUES = 2**24  # a larger image would keep the notebook waiting
_PICTURE_PIXELS = 2**20  # a notebook stores every picture that it shows


def display_of(noisy: Any, opened: ImageSet, **opening: Any) -> Callable[[TuningResult], str]:
    """Return what shows a result beside the input, which is referred to and not copied."""
    image = opened.images[0]
    if not image.is_in_memory or math.prod(image.shape) > _MOST_VALUES:
        return partial(as_html, remark="The image is too large to check here; call write_report.")
    return partial(_with_input, noisy, opening, _fingerprint(image))


def as_html(result: TuningResult, remark: str | None = None, **content: Any) -> str:
    """Return the noise, the parameters, the gain and the notes, with any other content."""
    from lure_toolkit.workflows.pages import render
    from lure_toolkit.workflows.summary import describe_result

    notes = [*result.notes, *filter(None, [remark])]
    return render("notebook.html", summary=describe_result(result), notes=notes, **content)


def _with_input(noisy: Any, opening: dict[str, Any], fingerprint: int, result: TuningResult) -> str:
    from lure_toolkit.workflows.pages import render
    from lure_toolkit.workflows.report.excerpts import Excerpts
    from lure_toolkit.workflows.report.inspection import Inspection
    from lure_toolkit.workflows.report.pictures import viewer_content
    from lure_toolkit.workflows.report.results import file_names
    from lure_toolkit.workflows.resolving import open_for

    opened = open_for(result.denoiser, noisy, **opening)
    if _fingerprint(before := opened.images[0]) != fingerprint:
        return as_html(result, "The input has changed since it was tuned, so it is not shown.")
    excerpts = Excerpts(before, _PICTURE_PIXELS)
    inspection = Inspection(before, result.noise, excerpts, file_names(noisy, opened))
    inspection.add(Window(), before, opened.unpack(result.image)[0])
    count = len(opened.images)
    return as_html(
        result,
        f"Only the first of the {count} images is checked and shown." if count > 1 else None,
        verdict=inspection.verdict(result.risk),
        frame=render(
            "frame.html", title="Before and after", **viewer_content(inspection, excerpts)
        ),
    )


def _fingerprint(image: Image) -> int:
    return zlib.crc32(image.sample.stored.data)
