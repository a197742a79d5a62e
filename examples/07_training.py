"""
Training a network without clean images
=======================================

A network's weights are parameters like any other, and the risk estimate has a gradient. So it can
take the place of the true error as a loss. Here a small network sees one noisy copy of each of
three pictures, and is then tried on a fourth.

Given long enough, a network would learn the noise of its few pictures by heart, and the loss would
fall without end. So `train` keeps some pixels out of the loss, and returns the weights that do
best on those. This needs the extra ``torch``.
"""

import matplotlib.pyplot as plt
from skimage import color, data

import lure_toolkit as lt
from lure_toolkit import networks

noise = lt.Lognormal(0.3, mean=1)
pictures = [data.coins() / 255, color.rgb2gray(data.astronaut()), color.rgb2gray(data.coffee())]
training_set = [noise.corrupt(255 * picture + 10, seed) for seed, picture in enumerate(pictures)]

network = networks.train(networks.Compact(width=24), training_set, steps=250, patch=32)
print(network.noise, network.training, sep="\n")

clean = data.camera()[40:296, 140:396] + 10.0
noisy = noise.corrupt(clean, rng=9)

figure, (*panels, curve) = plt.subplots(1, 3, figsize=(12, 4), layout="tight")
for axes, name, image in zip(panels, ["unseen", "denoised"], [noisy, network(noisy)], strict=True):
    axes.imshow(image, "gray", vmin=0, vmax=255)
    axes.set(title=f"{name}: {lt.metrics.psnr(clean, image):.1f} dB", xticks=[], yticks=[])
checks = network.training.checks
curve.plot([check.step for check in checks], [check.held_out for check in checks], marker=".")
curve.set(xlabel="step", ylabel="estimated MSE on held-out pixels")
plt.show()
