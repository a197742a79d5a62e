"""Whether a stated or a saved noise model describes an image."""

from lure_toolkit.images import Image
from lure_toolkit.noise.clipping import complete
from lure_toolkit.noise.correlation import lag_one
from lure_toolkit.noise.diagnosis import texture_share
from lure_toolkit.noise.laws import law_of
from lure_toolkit.noise.level import measure_level
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.patches import patch_sampler

# Factors on σ. Texture adds to what is measured, so too much noise is the less certain.
_TOO_LITTLE, _TOO_MUCH = 1.2, 1.5
_OTHER_CORRELATION = 0.35


def find_misfit(noise: NoiseModel, images: list[Image]) -> str | None:
    """Say how the images' noise clearly differs from the model, if it does and can be measured."""
    samples = [image.sample.span() for image in images]
    for image in samples:
        noise.check_bands(image)
    for part, model in noise.parts:
        bands = [Image.from_planes(image.planes[part], image.noisy[part]) for image in samples]
        if (misfit := _misfit_of_band(model, bands)) is not None:
            return misfit if part.start is None else f"in band {part.start + 1}, {misfit}"
    return None


def _misfit_of_band(model: NoiseModel, images: list[Image]) -> str | None:
    law, level = law_of(model)
    sample = patch_sampler(images, stack=False, completed=[complete(i, model) for i in images])
    try:
        found, _ = measure_level(lambda side: law.additive(sample(side).least_clipped()), False)
    except ValueError:  # too small to measure, which may be why the noise was stated
        return None
    ratio, margin = found.sigma / level, 1 + 2 * found.stderr / found.sigma
    is_sure = not (texture_share(found) or model.texture)
    is_less = ratio * margin * _TOO_LITTLE < (1 - model.texture) ** 0.5
    if is_less or (is_sure and ratio > margin * _TOO_MUCH):
        if model.sigma != level:
            return f"the noise is {ratio:.2g} times as strong as the model says"
        return f"the noise has σ = {found.sigma:.3g}, and the model says {model.sigma:.3g}"
    measured, stated = max(lag_one(found.lags)), max(model.lag_one)
    is_long = measured > 1 - _OTHER_CORRELATION / 2 and found.support > _OTHER_CORRELATION / 2
    if (is_sure or is_long) and abs(measured - stated) > _OTHER_CORRELATION:
        return (
            f"the noise of neighbouring pixels has a correlation of {measured:.2f}, and the model "
            f"says {stated:.2f}"
        )
    return None
