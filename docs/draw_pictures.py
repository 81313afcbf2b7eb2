"""Redraw every picture of the manual: python docs/draw_pictures.py [PAGE ...].

A page shows `pictures/PAGE-NAME.png`. The examples above that picture are run, and the newest
`NAME.png` that they wrote is copied, so a picture always shows what its page's commands give.
"""

import contextlib
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

from sptlab.cli import main

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = r"^```(?P<language>sh|python)\n(?P<code>.*?)^```"
PICTURE = r"pictures/(?P<picture>\w+-(?P<name>\w+\.png))\)"


def run(language: str, code: str) -> None:
    """Run a Python example, or the commands of a shell example that simulate or analyse."""
    if language == "python":
        exec(code, {})
        return
    for command in re.findall(r"^sptlab ((?:simulate|analyze) .*)", code, re.MULTILINE):
        if main(shlex.split(command)) != 0:
            sys.exit(f"This example failed: sptlab {command}")


def draw(page: Path) -> None:
    """Run a page's examples in the working folder, as far as its last picture."""
    waiting = []
    for found in re.finditer(f"{EXAMPLE}|{PICTURE}", page.read_text("utf-8"), re.M | re.S):
        if found["language"]:
            waiting.append((found["language"], found["code"]))
            continue
        while waiting:
            run(*waiting.pop(0))
        newest = max(Path().rglob(found["name"]), key=lambda path: path.stat().st_mtime)
        few_colours = Image.open(newest).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
        few_colours.save(ROOT / "docs/pictures" / found["picture"], optimize=True)


if __name__ == "__main__":
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        if page.stem in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                shutil.copytree(ROOT / "examples", "examples")
                draw(page)
