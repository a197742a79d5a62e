"""
How correlated speckle fools an estimate
========================================

Real speckle is blurred by the instrument, so neighbours share their noise. An estimate that takes
pixels for independent judges a filter by how well the neighbours predict each pixel, and here they
predict its noise too. Keeping the noise then looks like keeping detail, so too little is
smoothed, and the estimate even falls below zero.

The remedy is to shift each pixel's neighbours with it, as far as they are correlated.
`estimate_noise` measures the correlation, and `tune` uses it unless it is told otherwise.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import data

import lure_toolkit as lt

clean = data.camera()[40:296, 140:396] + 10.0
noisy = lt.Gamma(4, correlation=[1, 0.6, 0.13]).corrupt(clean, rng=0)
models = {"taken for independent": lt.Gamma(4), "correlation measured": lt.estimate_noise(noisy)}
print(models["correlation measured"])

widths = np.geomspace(0.3, 6, 12)
blurs = [lambda image, width=width: ndimage.gaussian_filter(image, width) for width in widths]

figure, (*pictures, curve) = plt.subplots(1, 3, figsize=(12, 4), layout="tight")
curve.plot(widths, [np.mean((blur(noisy) - clean) ** 2) for blur in blurs], "k", label="true")
for picture, (name, noise) in zip(pictures, models.items(), strict=True):
    risks = [lt.estimate_risk(blur, noisy, noise).mse for blur in blurs]
    chosen = blurs[np.argmin(risks)](noisy)
    picture.imshow(chosen, "gray", vmin=0, vmax=255)
    picture.set(title=f"{name}: {lt.metrics.psnr(clean, chosen):.1f} dB", xticks=[], yticks=[])
    curve.plot(widths, risks, "o", label=name)
curve.set(xlabel="width of the blur", ylabel="MSE")
curve.legend()
plt.show()
