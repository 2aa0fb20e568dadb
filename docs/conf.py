"""Sphinx's settings. `make docs` builds the manual, and fails on any warning."""

project = html_title = "scenejax"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"
napoleon_use_ivar = True
add_module_names = False
autodoc_member_order = "bysource"
