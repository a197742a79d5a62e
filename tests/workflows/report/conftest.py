import base64
import io
import re

import numpy as np
import pytest
from PIL import Image

import lure_toolkit as lt


@pytest.fixture(scope="session")
def patches():
    """96² of flat patches, whose brightness differs by up to twelve times."""
    levels = np.random.default_rng(0).permutation(np.geomspace(20, 240, 16)).reshape(4, 4)
    return np.kron(levels, np.ones((24, 24)))


@pytest.fixture(scope="session")
def speckled(patches):
    return lt.Gamma(16).corrupt(patches, 0)


@pytest.fixture(scope="session")
def plates():
    """A function from a page to the RGB pictures of each plane: before, after and removed."""

    def read(page):
        pattern = r'base64,([^"]*)" alt="(?:Before|After|What was removed)"'
        files = (io.BytesIO(base64.b64decode(text)) for text in re.findall(pattern, page))
        pictures = [np.asarray(Image.open(file).convert("RGB"), int) for file in files]
        return [pictures[start : start + 3] for start in range(0, len(pictures), 3)]

    return read
