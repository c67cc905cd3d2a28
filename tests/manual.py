"""The pages of the manual, and the blocks of code in them."""

import re
import textwrap

from logs import ROOT

PAGES = [
    "README.md",
    *sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")),
]
_BLOCK = re.compile(r"^ *```(.*?)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def blocks(page):
    """Each one's language and code."""
    text = (ROOT / page).read_text("utf-8")
    return [(language, textwrap.dedent(code)) for language, code in _BLOCK.findall(text)]
