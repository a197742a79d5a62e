"""The one plane of an image that pictures show, and its grey scale."""

from typing import Any

import numpy as np
from scipy import ndimage

from lure_toolkit.arrays import Array, Layout, as_image, as_images
from lure_toolkit.missing import find_blank
from lure_toolkit.noise.scale import Scale, to_linear


class Display:
    """Takes the middle band or frame of a noisy image, and of any result for it."""

    def __init__(
        self, noisy: Any, scale: Scale | None, channel_axis: int | None = None, *, in_db: bool
    ) -> None:
        self._layout, self.scale, self.in_db = Layout.of(noisy, channel_axis), scale, in_db
        self.planes = int(np.prod(self._layout.shape) // np.prod(self._layout.plane_shape))
        before = self.linear(noisy)
        self.carries_noise = ~np.isnan(before) & ~find_blank(before[None])[0]

    def linear(self, image: Any) -> Array:
        """Return the plane on a linear scale; of a list, the first image's."""
        planes = self._layout.split(as_image(as_images(image)[0]))
        return to_linear(planes[self.planes // 2], self.scale).astype(float)

    def __call__(self, image: Any) -> Array:
        """Return the plane as it is to be shown."""
        plane = self.linear(image)
        return 10 * np.log10(np.where(plane > 0, plane, np.nan)) if self.in_db else plane

    def limits(self, shown: Array) -> tuple[float, float]:
        """Return the values for black and for white that suit a result."""
        values = shown[self.carries_noise] if self.carries_noise.any() else shown
        low, high = np.nanpercentile(values, [0.5, 99.8])
        return low, high

    def centre(self, side: int) -> tuple[slice, ...]:
        """Return a square around the centre of the noisy pixels."""
        valid = self.carries_noise if self.carries_noise.any() else ~self.carries_noise
        starts = (
            int(np.clip(middle - side / 2, 0, max(length - side, 0)))
            for middle, length in zip(ndimage.center_of_mass(valid), valid.shape, strict=True)
        )
        window = tuple(slice(start, start + side) for start in starts)
        return window if valid[window].any() else np.s_[:, :]
