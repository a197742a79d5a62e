"""
Exact, Taylor and shift estimates
=================================

For an image, LURE asks what each output pixel becomes when that pixel alone is scaled by exp(−σ²).

- *Exact* does just that. It is unbiased, and takes a call for each pixel. Our filter looks only one
  pixel away, so pixels further apart can be shifted together, and four calls do.
- *Taylor*, the paper's MC-LURE, puts a derivative in the place of the shift. That is good while σ
  is small. No number of probes removes its bias.
- *Shift*, the default, shifts a random few of the pixels at once, in each of ten passes. It needs
  neither a derivative nor a local filter.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from skimage import data

import lure_toolkit as lt


def geometric_mean(image):
    return np.exp(ndimage.uniform_filter(np.log(image), 3))


clean, sigmas = data.camera()[100:292:2, 180:372:2] + 20.0, [0.1, 0.25, 0.4, 0.6]
figure, (bias, spread, cost) = plt.subplots(1, 3, figsize=(11, 3.6), layout="tight")
for method in "exact", "taylor", "shift":
    errors = np.empty((len(sigmas), 100))
    for index, seed in np.ndindex(errors.shape):
        noise = lt.Lognormal(sigmas[index])
        noisy = noise.corrupt(clean, seed)
        risk = lt.estimate_risk(geometric_mean, noisy, noise, method=method, reach=1, rng=seed)
        errors[index, seed] = 100 * (risk.mse / np.mean((geometric_mean(noisy) - clean) ** 2) - 1)
    bias.errorbar(sigmas, errors.mean(axis=1), errors.std(axis=1) / 10, marker="o", label=method)
    spread.plot(sigmas, errors.std(axis=1), marker="o")
    cost.bar_label(cost.bar(method, risk.evaluations))
cost.bar_label(cost.bar("exact,\nany filter", clean.size + 1, color="C0"))
bias.set(xlabel="σ", ylabel="bias, % of the true MSE")
spread.set(xlabel="σ", ylabel="spread, % of the true MSE", ylim=0)
cost.set(ylabel="calls of the denoiser", yscale="log")
bias.legend()
plt.show()
