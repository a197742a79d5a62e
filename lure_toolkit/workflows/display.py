"""The one plane of an image that pictures show, and its grey scale."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lure_toolkit.images import Image
from lure_toolkit.images.axes import Window
from lure_toolkit.runtime.backends import Array


@dataclass(frozen=True, eq=False)
class Display:
    """Takes the middle frame and the middle noisy band of an image, and of any result for it."""

    noisy: Image
    is_logarithmic: bool

    @property
    def position(self) -> tuple[int, int, int]:
        """The numbers of the time, the slice and the band that are shown."""
        times, slices = self.noisy.shape[:2]
        bands = [number for number, band in enumerate(self.noisy.bands) if band.has_noise]
        return times // 2, slices // 2, bands[len(bands) // 2]

    @property
    def carries_noise(self) -> Array:
        """Marks the pixels of that plane that carry noise."""
        return self._plane_of(self.noisy).noisy[0]

    def _plane_of(self, image: Image) -> Image:
        return image.crop(Window(*(slice(number, number + 1) for number in self.position)))

    def linear(self, image: Image) -> Array:
        """Return the plane on a linear scale."""
        return self._plane_of(image).planes[0]

    def __call__(self, image: Image) -> Array:
        """Return the plane as it is to be shown."""
        plane = self.linear(image)
        return np.log(np.where(plane > 0, plane, np.nan)) if self.is_logarithmic else plane

    def limits(self, shown: Array) -> tuple[float, float]:
        """Return the values for black and for white that suit a result."""
        noisy = self.carries_noise
        low, high = np.nanpercentile(shown[noisy] if noisy.any() else shown, [0.5, 99.8])
        return low, high

    def centre(self, side: int) -> tuple[slice, ...]:
        """Return a square around the centre of the noisy pixels."""
        valid = noisy if (noisy := self.carries_noise).any() else ~noisy
        starts = (
            int(np.clip(middle - side / 2, 0, max(length - side, 0)))
            for middle, length in zip(ndimage.center_of_mass(valid), valid.shape, strict=True)
        )
        window = tuple(slice(start, start + side) for start in starts)
        return window if valid[window].any() else np.s_[:, :]
