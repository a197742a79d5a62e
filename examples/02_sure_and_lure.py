"""
The error, without the truth: SURE and LURE
===========================================

The squared error of an estimate f(Y) is X² − 2·X·f(Y) + f(Y)², and X is unknown. Yet each term has
a stand-in with the same mean that needs only Y. For Gaussian noise, Stein's estimate (SURE) gets
the middle one from the derivative of f. For lognormal noise, LURE gets it by calling f once more,
on Y·exp(−σ²).

Here f pulls each value towards 10, by a strength that we would like to choose. On one draw of the
noise the estimate is a little off, but its minimum stays near the true one. Over many draws it is
exactly right.
"""

import matplotlib.pyplot as plt
import numpy as np

import lure_toolkit as lt

rng = np.random.default_rng(0)
clean = rng.uniform(6, 14, 1000)
strengths = np.linspace(0, 1, 15)
pulls = [lambda y, strength=strength: y + strength * (10 - y) for strength in strengths]

figure, panels = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="tight")
for axes, name, noise in zip(
    panels, ["SURE", "LURE"], [lt.Gaussian(3), lt.Lognormal(0.3)], strict=True
):
    draws = [noise.corrupt(clean, rng) for _ in range(100)]
    estimates = np.array([[lt.scalar_lure(f, y, noise).mean() for f in pulls] for y in draws])
    true = np.mean([[np.mean((f(y) - clean) ** 2) for f in pulls] for y in draws], axis=0)
    single = axes.plot(strengths, estimates[:15].T, color="C0", alpha=0.25)
    single[0].set_label(f"{name} on one draw")
    axes.plot(strengths, true, "k", label="true MSE")
    axes.plot(strengths, estimates.mean(axis=0), "oC1", label=f"{name} over 100 draws")
    axes.set(title=str(noise), xlabel="strength")
    axes.legend()
plt.show()
