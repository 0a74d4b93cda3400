"""The page on screens of many sizes, in each theme, and on paper."""

import base64
import io
import shutil
import subprocess
from itertools import combinations
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import regcli

# The most text that the first view can hold: a pinned fit, many fits, and reasons for withheld means.
CROWDED = "pin=Ridge&pin_degree=2&pin_lambda=1&many=1&lambda=0&n=8"
# Phones both ways up, a laptop at 200 % zoom, a tablet and projectors.
SIZES = [(320, 568), (640, 360), (750, 342), (768, 1024), (844, 390), (1024, 768), (1280, 720)]
# Return the box of each line of text, control and chart. Lines are trimmed to the height of their letters.
BOXES = """
const boxes = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const node = walker.currentNode, range = document.createRange();
  if (!node.data.trim() || !node.parentElement.checkVisibility()) continue;
  range.selectNode(node);
  for (const {left, top, right, bottom, height} of range.getClientRects()) {
    boxes.push([node.data, left, top + height / 5, right, bottom - height / 5]);
  }
}
for (const element of document.querySelectorAll("input, .chart, #colours")) {
  const {left, top, right, bottom} = element.getBoundingClientRect();
  if (element.checkVisibility()) boxes.push([element.id || element.name, left, top, right, bottom]);
}
return boxes;
"""
# Repaint the visible charts, and return the box of each label that they write on their canvases.
LABELS = """
const canvas = CanvasRenderingContext2D.prototype, original = canvas.fillText, boxes = new Map();
const plots = Bokeh.documents.flatMap((each) => each.roots());
const views = plots.map((plot) => Bokeh.index.get_one(plot)).filter((view) => view.el.checkVisibility());
canvas.fillText = function (text, x, y) {
  const size = this.measureText(text), {x: dx, y: dy} = this.canvas.getBoundingClientRect();
  const [a, b] = [
    {x: x - size.actualBoundingBoxLeft, y: y - size.actualBoundingBoxAscent},
    {x: x + size.actualBoundingBoxRight, y: y + size.actualBoundingBoxDescent},
  ].map((corner) => this.getTransform().transformPoint(corner));
  const corner = (pick) => [pick(a.x, b.x) + dx, pick(a.y, b.y) + dy];
  const box = [text, ...corner(Math.min), ...corner(Math.max)];
  boxes.set(String(box), box);
  original.call(this, text, x, y);
};
for (const view of views) view.request_repaint();
const finish = () => { canvas.fillText = original; arguments[0]([...boxes.values()]); };
requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(finish)));
"""


class Box(NamedTuple):
    name: str
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other):
        across = min(self.right, other.right) - max(self.left, other.left)
        down = min(self.bottom, other.bottom) - max(self.top, other.top)
        return across > 1 and down > 1


def boxes_of(page):
    return [Box(*box) for box in page.driver.execute_script(BOXES)]


def named(boxes, name):
    return next(box for box in boxes if box.name == name)


def check_apart(boxes, width):
    assert [(one.name, other.name) for one, other in combinations(boxes, 2) if one.overlaps(other)] == []
    assert [box.name for box in boxes if box.left < 0 or box.right > width] == []


@pytest.mark.parametrize(
    ("any_page", "width", "height"),
    [("chromium", *size) for size in SIZES] + [("firefox", *size) for size in SIZES[::3]],
    indirect=["any_page"],
)
def test_nothing_overlaps_or_leaves_the_screen(any_page, width, height):
    page = any_page
    for link, charts in (CROWDED, ["fit-chart", "error-chart"]), ("view=map&map_n=10", ["map-chart"]):
        drawn = page.open(link, width, height).drawn()
        boxes = boxes_of(page)
        check_apart(boxes, width)
        labels = [Box(*box) for box in page.driver.execute_async_script(LABELS)]
        assert len(labels) >= 6 * len(charts)
        check_apart(labels, width)
        for frame in (drawn[name]["frame"] for name in charts):
            assert frame["height"] > 110 and 0.5 < frame["width"] / frame["height"] < 3  # no thin strips
    the_map, value = named(boxes, "map-chart"), named(boxes, "∞")
    assert max(the_map.bottom, value.bottom) - min(the_map.top, value.top) <= height


def test_the_labels_of_a_long_grid_stay_apart_on_a_phone(page, tmp_path):
    settings = {"degree": 1, "n": 10, "qf": 2, "sigma2": 1, "map_n": 20, "map_qf": 2, "map_sigma2": 0}
    run = regcli.run("explore", learner="ridge", lambda_="0,log:1e-4:1e3:8", trials=8, jobs=1, **settings)
    page.address = (run.save(tmp_path / "run") / "index.html").as_uri()
    page.open("", 320, 568).settle()
    labels = [Box(*box) for box in page.driver.execute_async_script(LABELS)]
    assert len(labels) > 12
    check_apart(labels, 320)


@pytest.mark.parametrize(("width", "height"), [(1024, 768), (1280, 720), (1920, 1080)])
def test_a_projector_shows_the_page_without_scrolling(page, width, height):
    for link in "", "view=map":
        assert max(box.bottom for box in boxes_of(page.open(link, width, height))) <= height


@pytest.mark.parametrize(("width", "height"), [(360, 740), (768, 1024), (1280, 720)])
def test_no_slider_or_chart_moves_when_the_text_changes(page, width, height):
    def fixed(link):
        boxes = boxes_of(page.open(link, width, height))
        return [named(boxes, name) for name in ("fit-chart", "error-chart", "lambda", "n", "qf")]

    assert fixed("lambda=0&n=8") == fixed("lambda=1&n=40")


def test_zooming_enlarges_the_text(page):
    def on_screen(zoom):
        size = (
            page.open("", round(1440 / zoom), round(900 / zoom))
            .find("body")
            .value_of_css_property("font-size")
        )
        return float(size.removesuffix("px")) * zoom

    assert on_screen(1.25) > 1.15 * on_screen(1) and on_screen(1.5) > 1.3 * on_screen(1)


@pytest.mark.parametrize(("scheme", "forced"), [("light", "active"), ("dark", "none"), ("dark", "active")])
def test_each_key_has_the_colour_of_its_line_in_every_theme(page, request, scheme, forced):
    def emulate(features):
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    request.addfinalizer(lambda: emulate([]))
    emulate([{"name": "prefers-color-scheme", "value": scheme}, {"name": "forced-colors", "value": forced}])
    page.open("lambda=1").settle()
    pixels = np.asarray(Image.open(io.BytesIO(page.driver.get_screenshot_as_png())).convert("RGB"), int)
    assert (np.median(pixels) < 40) == (scheme == "dark")
    boxes, colours = boxes_of(page), set()
    for name, chart in ("fit", "fit-chart"), ("e_in", "error-chart"), ("e_out", "error-chart"):
        key, (_, left, top, right, bottom) = page.find(f".key.{name}").rect, named(boxes, chart)
        column = pixels[int(key["y"]) : int(key["y"] + key["height"]), int(key["x"]) + 4]
        colour = column[np.ptp(column, axis=1).argmax()]  # the most saturated
        in_chart = pixels[int(top) : int(bottom), int(left) : int(right)]
        assert np.ptp(colour) > 60 and (np.abs(in_chart - colour).max(axis=2) < 4).sum() > 100
        colours.add(tuple(colour))
    assert len(colours) == 3


def printed(page, link, folder):
    """Print on A4, and return the boxes of the text, those of the charts, and the first sheet's pixels."""
    if not shutil.which("pdftohtml"):
        pytest.skip("needs poppler's pdftohtml")
    options = pytest.importorskip("selenium.webdriver.common.print_page_options").PrintOptions()
    options.page_width, options.page_height = 21, 29.7
    page.open(link).settle()
    (folder / "page.pdf").write_bytes(base64.b64decode(page.driver.print_page(options)))
    for command in "pdftohtml -q -xml -zoom 1 page.pdf page", "pdftoppm -r 72 -singlefile page.pdf page":
        subprocess.run(command.split(), cwd=folder, check=True)
    (sheet,) = ElementTree.parse(folder / "page.xml").findall("page")

    def box(element):
        left, top, width, height = (float(element.get(key)) for key in ("left", "top", "width", "height"))
        trim = height / 4 if element.tag == "text" else 0
        return Box("".join(element.itertext()).strip(), left, top + trim, left + width, top + height - trim)

    texts = [each for each in map(box, sheet.iter("text")) if each.name]
    # Chromium writes the stripes of a key as an image of the whole sheet, which it then clips.
    charts = [each for each in map(box, sheet.iter("image")) if 100 < each.bottom - each.top < 700]
    check_apart(texts + charts, float(sheet.get("width")))
    return texts, charts, np.asarray(Image.open(folder / "page.ppm"), int)


def test_the_first_view_prints_with_its_keys_and_settings(any_page, tmp_path):
    texts, charts, pixels = printed(any_page, CROWDED, tmp_path)
    words = " ".join(box.name for box in texts)
    assert all(each in words for each in ("Penalty λ", "Points N", "Ridge", "variance", "target", "pinned"))
    assert len(charts) == 2
    for _, left, top, right, bottom in charts:
        in_chart = pixels[int(top) : int(bottom), int(left) : int(right)]
        assert (np.ptp(in_chart, axis=2) > 60).sum() > 100  # it has coloured lines


def test_the_map_prints_with_its_colour_bar(any_page, tmp_path):
    texts, charts, pixels = printed(any_page, "view=map", tmp_path)
    assert len(charts) == 1
    label = next(box for box in texts if box.name.startswith("≤"))
    red, _, blue = pixels[int(label.top) - 8, int(label.left) + 4]
    assert blue > red + 60
