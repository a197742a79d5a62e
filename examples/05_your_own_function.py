"""
Tuning your own function
========================

The estimate treats a denoiser as a black box: it calls it, and looks at what comes back. So any
function of an image and some keywords can be tuned. In the space, a tuple is a range and a list is
a choice.

The plot shows each candidate that was tried, against each parameter.
"""

import numpy as np
from scipy import ndimage
from skimage import data

import lure_toolkit as lt


def blur(image, width, domain):
    if domain == "linear":
        return ndimage.gaussian_filter(image, width)
    return np.exp(ndimage.gaussian_filter(np.log(image), width))


clean = data.coins()
noisy = lt.Gamma(looks=4).corrupt(clean, rng=0)

result = lt.tune(blur, noisy, space={"width": (0.3, 10.0), "domain": ["linear", "log"]})
print(result)
print(f"The true MSE is {np.mean((result.image - clean) ** 2):.1f}.")

result.plot().show()
