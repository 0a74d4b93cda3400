"""Write gallery.md and its small pictures from the files in configs/. Run it with `make gallery`.

A config's question is the first sentence of its opening comment. Give names of configs to redraw only
those pictures.
"""

import re
import sys
from io import BytesIO
from itertools import takewhile
from pathlib import Path

from PIL import Image

import regcli
from regcli.config.experiments import EXPERIMENTS
from regcli.experiments.resolve import resolve

DOCS = Path(__file__).parent
CONFIGS = sorted((DOCS.parent / "configs").glob("*.yaml"))
WIDTH = 480  # pixels
COLOURS = 128  # With a palette, a picture takes about 10 kB. Fewer colours make bands on the maps.
INTRODUCTION = """# Gallery

Find the figure that you want, and run the command beside it. To change it, add flags or edit a copy of
the file. Outside a clone, `regcli examples` copies these files to `configs/`.
"""


def question(config):
    lines = config.read_text(encoding="utf-8").splitlines()
    comment = " ".join(line.lstrip("# ") for line in takewhile(lambda line: line.startswith("#"), lines))
    return re.match(r".*?[?.](?= |$)", comment)[0]


def row(config):
    picture = f"![{config.stem}](gallery/{config.stem}.png)"
    words = re.sub(r"[|*]", r"\\\g<0>", question(config))
    return f"| {picture} | {words}<br><br>`regcli run configs/{config.name}` |"


def page():
    """Return the page, with a section for each command, and its default config first."""
    blocks = [INTRODUCTION]
    commands = {config: resolve(None, config, {}).experiment for config in CONFIGS}
    for name in EXPERIMENTS:
        own = [config for config in CONFIGS if commands[config] == name]
        own.sort(key=lambda config: config.stem != name)
        rows = ["| figure | question |", "|---|---|", *map(row, own)]
        blocks.append(f"## `{name}`\n\n" + "\n".join(rows) + "\n")
    return "\n".join(blocks)


def draw(config):
    """Save a small copy of a config's main figure."""
    figure = next(iter(regcli.run(config=config, quiet=True).figures.values()))
    figure.savefig(full_size := BytesIO(), format="png")
    picture = Image.open(full_size).convert("RGB")
    picture.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
    picture.quantize(COLOURS, Image.Quantize.FASTOCTREE).save(
        DOCS / "gallery" / f"{config.stem}.png", optimize=True
    )


if __name__ == "__main__":
    (DOCS / "gallery").mkdir(exist_ok=True)
    for config in CONFIGS:
        if config.stem in sys.argv[1:] or not sys.argv[1:]:
            print(config.name, flush=True)
            draw(config)
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")
