"""One independent random stream for each purpose."""

import zlib

import numpy as np

Seed = int | np.random.Generator | np.random.SeedSequence | None


def stream(rng: Seed, purpose: str) -> np.random.Generator:
    """Return a generator that shares no numbers with ``default_rng(rng)`` or another purpose.

    A probe made of the same numbers as a simulated noise would ruin the risk estimate.
    """
    entropy = int(np.random.default_rng(rng).integers(2**63))
    return np.random.default_rng([entropy, zlib.crc32(purpose.encode())])
