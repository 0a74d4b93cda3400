"""The gallery page is what its script writes, and it has a small picture of each config."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_page_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/gallery.py"))
    assert (ROOT / "docs/gallery.md").read_text(encoding="utf-8") == script["page"](), "run `make gallery`"


def test_each_config_has_a_small_picture():
    pictures = list(ROOT.glob("docs/gallery/*.png"))
    assert {path.stem for path in pictures} == {path.stem for path in ROOT.glob("configs/*.yaml")}
    assert sum(path.stat().st_size for path in pictures) < 700_000
