"""Tune your own function without a clean image.

The risk estimate sees only the speckled picture. The true error, which needs the clean one, is
drawn beside it: the two curves may lie apart, but they have their minimum in the same place.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import data

import lure_toolkit as lt


def blur(image, width):
    return ndimage.gaussian_filter(image, width)


clean = data.coins()
noisy = lt.Gamma(looks=4).corrupt(clean, rng=0)

result = lt.tune(blur, noisy, space={"width": (0.3, 10.0)})
print(result)

widths = np.geomspace(0.5, 6, 20)
estimated = [lt.estimate_risk(result.denoiser.replace(width=w), noisy).mse for w in widths]
true = [np.mean((blur(noisy, w) - clean) ** 2) for w in widths]

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 3.6), layout="constrained")
for axes, image, title in ((left, noisy, "Speckled"), (middle, result.image, "Tuned blind")):
    axes.imshow(image, "gray", vmin=0, vmax=255)
    axes.set(title=title, xticks=[], yticks=[])
right.plot(widths, true, label="true MSE")
right.plot(widths, estimated, "o", label="estimated from the speckled image")
right.axvline(result.params["width"], color="grey", label="chosen")
right.set(xscale="log", xlabel="width of the blur")
right.legend()
plt.show()
