"""
Comparing methods on a real image
=================================

No clean copy of a real scan exists, so methods are often ranked by how smooth they make a flat
area, the ENL. That rewards blurring. `compare` tunes each method with one budget and ranks them by
their estimated error, which counts lost detail too.

A method is clearly behind only if its gap is well beyond the error bar. The ranking trusts the
noise model, so read the notes under the table: a scanner's own processing bends the noise.

The scan ships with pydicom. For a file of your own: ``python 08_comparing.py FILE``.
"""

import sys

from pydicom import examples

import lure_toolkit as lt

if sys.argv[1:]:
    noisy = lt.read(sys.argv[1])
else:
    scan = lt.read(examples.get_path("palette_color"))
    noisy = scan.with_pixels(scan.pixels[70:290, 330:600])

comparison = lt.compare([lt.Lee(), lt.Median(), lt.Wavelet(), lt.SRAD()], noisy, budget=8)
print(comparison)

comparison.plot().show()
