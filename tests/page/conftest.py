"""A small page, made by the real command line, and headless browsers to read it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import regcli

CONFIG = """
experiment: explore
name: "<img src=x onerror=alert(1)> & $data"
trials: 64
degree: [0, 2, 6]
lambda: [0, 0.01, 1]
qf: [2, 8]
n: [8, 16, 40]
sigma2: [0, 0.1, 0.5]
panels:
  - {title: Ridge, learner: ridge}
  - {title: "</script><b>Lasso</b> $$x$$", learner: lasso}
map_degree: [1, 5]
map_n: [10, 14, 30, 50, 90]
map_qf: [1, 4, 9]
map_sigma2: [0, 0.5, 1, 2]
"""
# The models of the visible charts' layers and axes, by name.
DRAWN = """
const list = (column) => [...column].map((each) => (ArrayBuffer.isView(each) ? [...each] : each));
const plain = (data) => Object.fromEntries(Object.entries(data).map(([key, column]) => [key, list(column)]));
const plots = Bokeh.documents.flatMap((each) => each.roots());
return JSON.stringify(Object.fromEntries(plots.map((plot) => [plot.name, {
  ...Object.fromEntries(plot.renderers.map(({data_source}) => [data_source.name, plain(data_source.data)])),
  ranges: [plot.x_range.start, plot.x_range.end, plot.y_range.start, plot.y_range.end],
  frame: Bokeh.index.get_one(plot).frame.bbox.box,
}])));
"""
FOLLOW = """
history.replaceState(null, "", `#${arguments[0]}`);
dispatchEvent(new HashChangeEvent("hashchange"));
"""
TEXT = """
const element = document.querySelector(arguments[0]);
return element.checkVisibility() ? element.innerText.trim() : "";
"""
# Bokeh lays a chart out in the frame after a change, and paints it in the next.
SETTLE = """
const frames = (count) => (count ? requestAnimationFrame(() => frames(count - 1)) : arguments[0]());
const wait = () => (Bokeh.documents.every((each) => each.is_idle) ? frames(3) : setTimeout(wait, 20));
wait();
"""
# Neither browser may use the network on its own account.
CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,  # spare processes only cost time
}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    pytest.importorskip("bokeh")
    place = tmp_path_factory.mktemp("page")
    (place / "page.yaml").write_text(CONFIG, encoding="utf-8")
    command = [sys.executable, "-m", "regcli", "run", "page.yaml", "--out", "run", "--jobs", "1"]
    subprocess.run(command, cwd=place, check=True, capture_output=True)
    return place / "run"


@pytest.fixture(scope="session")
def tables(folder):
    return regcli.load(folder).tables


def programs(*names):
    """Return Selenium and the paths of some programs. With the paths given, Selenium downloads nothing."""
    paths = [shutil.which(name) for name in names]
    if not all(paths):
        pytest.skip(f"needs {' and '.join(names)}")
    return pytest.importorskip("selenium.webdriver"), *paths


@pytest.fixture(scope="session")
def chromium():
    webdriver, binary, service = programs("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # the sandbox cannot start as root
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(service)) as driver:
        yield driver


@pytest.fixture(scope="session")
def firefox():
    name = "firefox" if shutil.which("firefox") else "firefox-esr"
    webdriver, binary, service = programs(name, "geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = binary, True
    options.add_argument("--headless")
    for key, value in FIREFOX_PREFERENCES.items():
        options.set_preference(key, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(service)) as driver:
        yield driver


class Page:
    def __init__(self, driver, folder):
        self.driver, self.address = driver, (folder / "index.html").as_uri()

    def open(self, link="", width=1280, height=720):
        """Follow a link to the page. It is loaded only if it is not open already, which saves time."""
        self.resize(width, height)
        if self.driver.current_url.partition("#")[0] != self.address:
            self.driver.get(f"{self.address}#{link}")
            self.until("document.body.dataset.ready")
        else:
            self.driver.execute_script(FOLLOW, link)
        return self

    def resize(self, width, height):
        size = {"width": width, "height": height}
        if self.driver.name == "firefox":
            self.driver.browsing_context.set_viewport(
                context=self.driver.current_window_handle, viewport=size
            )
        else:
            metrics = size | {"deviceScaleFactor": 1, "mobile": False}
            self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def until(self, condition):
        self.driver.execute_async_script(
            f"const wait = () => ({condition} ? arguments[0]() : setTimeout(wait, 20)); wait();"
        )

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        """Return the text that is displayed."""
        return self.driver.execute_script(TEXT, selector)

    def settle(self):
        self.driver.execute_async_script(SETTLE)

    def drawn(self):
        self.settle()
        return json.loads(self.driver.execute_script(DRAWN))


@pytest.fixture
def page(chromium, folder):
    """The page in Chromium. Each test also checks that it logged no warning and asked for no other file."""
    yield Page(chromium, folder)
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    asked = [
        each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"
    ]
    names = {url.partition("#")[0].rpartition("/")[2] for url in asked if not url.startswith("data:")}
    assert names <= {"index.html"}


@pytest.fixture(params=["chromium", "firefox"])
def any_page(request, folder):
    """The page in each browser in turn."""
    if request.param == "chromium":
        return request.getfixturevalue("page")
    return Page(request.getfixturevalue("firefox"), folder)
