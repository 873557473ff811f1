"""Sphinx's settings. Each page's Python blocks are run, and their results set beneath them."""

import sys
from pathlib import Path

import tuplestat

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS))

from _examples import run_page  # noqa: E402

project = "tuplestat"
author = "the tuplestat developers"
copyright = f"2027, {author}"
version = release = tuplestat.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
# include_fragments sets these in speed.md and calibration.md.
exclude_patterns = ["_build", "speed/*", "calibration/*"]
html_theme = "furo"
html_title = f"tuplestat {release}"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False


def show_results(app, docname, source):
    text = source[0]
    for number, outcome in reversed(list(enumerate(run_page(text, f"{DOCS / docname}.md")))):
        shown = [f"```text\n{outcome.printed.rstrip()}\n```"] if outcome.printed.strip() else []
        for place, image in enumerate(outcome.figures):
            name = f"_build/figures/{docname}-{number}-{place}.png"
            (DOCS / name).parent.mkdir(parents=True, exist_ok=True)
            (DOCS / name).write_bytes(image)
            shown.append(f"![The figure that the code above draws](/{name})")
        text = "\n\n".join([text[: outcome.end], *shown]) + text[outcome.end :]
    source[0] = text


def include_fragments(app, docname, source):
    """Sets each fragment in docs/NAME/ at the end of NAME.md, MDR's first."""
    order = ["discovery", "interactions", "mdr", "traits", "ustat", "tests", "shifts", "files"]
    fragments = sorted(
        (DOCS / docname).glob("*.md"),
        key=lambda path: ([*order, path.stem].index(path.stem), path.stem),
    )
    for fragment in fragments:
        source[0] += f"\n```{{include}} {docname}/{fragment.name}\n:relative-docs: ../\n```\n"


def setup(app):
    app.connect("source-read", include_fragments)
    app.connect("source-read", show_results)
