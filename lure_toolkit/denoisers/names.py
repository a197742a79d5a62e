"""The table of built-in denoisers: each name with its module and class. It imports nothing.

A module is in this package, or, with a leading dot, in the toolkit.
"""

DENOISERS = {
    "bm3d": "bm3d.denoiser:BM3D",
    "bm3d-package": "bm3d_package:BM3DPackage",
    "pretrained": ".networks.pretrained.denoiser:Pretrained",
    "wavelet": "wavelets.threshold:Wavelet",
    "invariant-wavelet": "wavelets.threshold:InvariantWavelet",
    "bayes-shrink": "wavelets.adaptive:BayesShrink",
    "neigh-shrink": "wavelets.adaptive:NeighShrink",
    "robust-wavelet": "wavelets.robust:RobustWavelet",
    "total-variation": "total_variation:TotalVariation",
    "non-local-means": "non_local_means:NonLocalMeans",
    "lee": "window.lee:Lee",
    "kuan": "window.lee:Kuan",
    "frost": "window.frost:Frost",
    "enhanced-lee": "window.enhanced_lee:EnhancedLee",
    "refined-lee": "window.refined_lee:RefinedLee",
    "lee-sigma": "window.lee_sigma:LeeSigma",
    "gamma-map": "window.gamma_map:GammaMAP",
    "boxcar": "window.boxcar:Boxcar",
    "median": "window.median:Median",
    "srad": "srad:SRAD",
}

STACK_DENOISERS = {
    "quegan": "stacks.quegan:Quegan",
    "rabasar": "stacks.rabasar:Rabasar",
}
"""Those that need several planes of one scene."""

ALL_DENOISERS = DENOISERS | STACK_DENOISERS
