"""
Tuning a wavelet threshold, and BM3D
====================================

Too low a threshold leaves noise, and too high a one removes detail. With an estimate of the error,
the best one can be sought like any other minimum, and `tune` does so without seeing the clean
picture. We keep that picture only to check the choice.

All candidates are scored with the same random shifts. Their estimates then share one error, so the
curve is smooth and its minimum is in the right place, even where it lies above or below the truth.
BM3D has three parameters and no formula for its error, and is tuned by the same call.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage import data

import lure_toolkit as lt

clean = data.camera()[60:252, 170:362] + 10.0
noisy = lt.Lognormal(0.3, mean=1).corrupt(clean, rng=0)
results = [lt.tune(lt.Wavelet(mode="soft"), noisy), lt.tune(lt.BM3D(), noisy)]

figure, panels = plt.subplots(2, 2, figsize=(9, 8), layout="tight")
for result, (picture, curve) in zip(results, panels, strict=True):
    print(result)
    picture.imshow(result.image, "gray", vmin=0, vmax=255)
    psnr = lt.metrics.psnr(clean, result.image)
    picture.set(title=f"{result.denoiser.name}, {psnr:.1f} dB", xticks=[], yticks=[])

    thresholds = result.params["threshold"] * np.geomspace(0.7, 2, 9)
    candidates = [result.denoiser.replace(threshold=threshold) for threshold in thresholds]
    curve.plot(thresholds, [np.mean((f(noisy) - clean) ** 2) for f in candidates], label="true")
    curve.plot(
        thresholds, [lt.estimate_risk(f, noisy).mse for f in candidates], "o", label="estimated"
    )
    curve.axvline(result.params["threshold"], color="grey", label="chosen")
    curve.set(xlabel="threshold, in units of σ", ylabel="MSE")
    curve.legend()
plt.show()
