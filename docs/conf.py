"""Sphinx builds the manual, the gallery of examples/ and the reference: ``make docs``."""

import lure_toolkit

project = "lure_toolkit"
release = lure_toolkit.__version__
copyright = "The lure_toolkit developers"

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
default_role = "code"
autodoc_typehints = "none"
napoleon_use_ivar = True
myst_heading_anchors = 3
html_theme = "furo"
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": ".",
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
}
