"""
Dates that help each other
==========================

A radar sees the same fields every few days, each time under fresh speckle. What the dates share is
the scene, so together they show detail that no single date can. But the mean of the dates would
also wipe out what changed, such as this flood.

`denoise` filters the planes of one array together, and the risk estimate chooses how much they help
each other. Quegan's filter is the usual baseline.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import lure_toolkit as lt

clean = np.array([data.camera()[60:188, 170:298] + 20.0] * 6)
clean[3, 85:120, 70:125] /= 8  # a flood, on the fourth date alone
dates = lt.Gamma(2).corrupt(clean, rng=0)

results = {
    "the fourth date": dates[3],
    "denoised alone": lt.denoise(dates[3]),
    "the mean of the dates": dates.mean(axis=0),
    "Quegan's filter": lt.denoise(dates, "quegan")[3],
    "denoised together": lt.denoise(dates)[3],
}

figure, panels = plt.subplots(1, 5, figsize=(14, 3.2), layout="tight")
for panel, (name, image) in zip(panels, results.items(), strict=True):
    panel.imshow(image, "gray", vmin=0, vmax=275)
    panel.set(title=f"{name}: {lt.metrics.psnr(clean[3], image):.1f} dB", xticks=[], yticks=[])
plt.show()
