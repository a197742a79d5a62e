"""What the benchmarks share: the data folder, test images, and Markdown tables."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import lure_toolkit as lt


def main(**parts):
    """Run the parts named on the command line, or all, on the data folder."""
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, help="the folder that holds clean/ and real/")
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in arguments.parts or parts:
        print(f"\n## {name}\n")
        parts[name](arguments.data)


def grey_images(data, folder, which=slice(None)):
    """Return grey images from 1 to 255, so that every method can take their logarithm."""
    paths = sorted((data / "clean" / folder).iterdir())[which]
    return [np.maximum(np.asarray(Image.open(path).convert("L"), float), 1) for path in paths]


def test_crops(data):
    """Return nine 256² centre crops: Set12's 08 to 12, two of Kodak and two of AFHQ."""
    images = grey_images(data, "set12", slice(7, 12))
    images += grey_images(data, "kodak", slice(2)) + grey_images(data, "afhq", slice(10, 12))
    return [x[(x.shape[0] - 256) // 2 :, (x.shape[1] - 256) // 2 :][:256, :256] for x in images]


def with_other_dates(paths):
    """Yield each date, and an error against the mean of the others, relative to its brightness.

    With `fitted`, the estimate is first scaled by the constant that makes this error least.
    """
    dates = np.array([lt.read(path).pixels for path in paths], float)
    for index, noisy in enumerate(dates):
        reference = np.mean(np.delete(dates, index, axis=0), axis=0)
        weights = ndimage.uniform_filter(reference, 15) ** -2.0

        def error(estimate, fitted=False, reference=reference, weights=weights):
            gain = np.sum(weights * estimate * reference) / np.sum(weights * estimate**2)
            return np.mean(weights * ((gain if fitted else 1) * estimate - reference) ** 2)

        yield noisy, error


def decibels(ratio):
    return 10 * np.log10(ratio)


def mse(estimate, clean):
    return np.mean((estimate - clean) ** 2)


def seconds(call, repeats=3):
    """Return the shortest of several timings."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))
