"""
Speckle, and the trouble with its logarithm
===========================================

Speckle multiplies: Y = X·N, so bright areas are noisier than dark ones. The logarithm turns the
product into a sum, which ordinary denoisers can handle. But a mean of logarithms is the logarithm
of a geometric mean, and that is smaller than the ordinary mean. Smoothing the logarithm and taking
the exponential therefore darkens the image: by 44% at one look.

The loss is exp(E[ln N]), a constant that the noise model knows, and `LogDomain` gives it back.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import lure_toolkit as lt


def smooth(image, sigma=None):
    return ndimage.gaussian_filter(image, 5)


noise = lt.Gamma(looks=1)
clean = np.kron([[40.0, 80, 160, 240]], np.ones((160, 80)))
noisy = noise.corrupt(clean, rng=0)
images = {
    "speckled": noisy,
    "log, smooth, exp": np.exp(smooth(np.log(noisy))),
    "LogDomain": lt.LogDomain(smooth, noise=noise)(noisy),
}

figure, panels = plt.subplot_mosaic([[*images], ["means"] * 3], figsize=(10, 5), layout="tight")
panels["means"].plot(clean[0], "k--", label="clean")
for name, image in images.items():
    print(f"{name}: {image.mean() / clean.mean():.0%} of the true brightness")
    panels[name].imshow(image, "gray", vmin=0, vmax=255)
    panels[name].set(title=name, xticks=[], yticks=[])
    panels["means"].plot(image.mean(axis=0), label=name, alpha=0.4 if image is noisy else 1)
panels["means"].set(xlabel="column", ylabel="mean of the column")
panels["means"].legend()
plt.show()
