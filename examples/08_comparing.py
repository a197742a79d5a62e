"""
Comparing methods on a real image
=================================

No clean copy of a real scan exists, so methods are often ranked by how smooth they make a flat
area, the ENL. That rewards blurring. `compare` tunes each method with one budget and ranks them by
their estimated error, which counts lost detail too.

A method is clearly behind only if its gap is well beyond the error bar. The ranking trusts the
noise model, so read the notes under the table: a scanner's own processing bends the noise.

The heart scan ships with pydicom. For a file of your own: ``python 08_comparing.py FILE``.
"""

import sys

from pydicom import examples

import lure_toolkit as lt

if sys.argv[1:]:
    noisy, scale = lt.read(sys.argv[1]), None
else:
    loop = lt.read(examples.get_path("ybr_color"))
    noisy, scale = loop.pixels[0, 30:220, 60:280, 0], loop.scale

methods = [lt.Lee(), lt.Boxcar(), lt.Wavelet(), lt.SRAD()]
comparison = lt.compare(methods, noisy, scale=scale, budget=12)
print(comparison)

comparison.plot().show()
