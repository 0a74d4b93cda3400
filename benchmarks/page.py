"""Build the default web page, and time its redraws in headless Chromium: python benchmarks/page.py [DIR]

With DIR, the page in that run folder is timed instead. A redraw is one step of a slider, from its event
until the charts have been painted. Its CPU time is that of the browser's main thread.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from selenium import webdriver

DRAG = """
const [name, steps, done] = arguments, input = document.querySelector(`[name=${name}]`), times = [];
function step() {
  if (times.length === steps) return done(times);
  const start = performance.now();
  input.value = (Number(input.value) + 1) % (Number(input.max) + 1);
  input.dispatchEvent(new Event("input", {bubbles: true}));
  requestAnimationFrame(() => setTimeout(() => step(times.push(performance.now() - start))));
}
step();
"""
READY = "const wait = () => (document.body.dataset.ready ? arguments[0]() : setTimeout(wait, 20)); wait();"
DRAGS = [
    ("", "lambda"),
    ("", "n"),
    ("many=1&pin=Lasso", "lambda"),
    ("many=1&along=degree", "degree"),
    ("view=map", "third"),
    ("view=map", "map_n"),
]
STEPS = 40
FLAGS = (
    "--headless",
    "--window-size=1920,1080",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


def build(folder: Path) -> None:
    command = [sys.executable, "-m", "regcli", "explore", "--quiet", "--jobs", "1", "--out", str(folder)]
    subprocess.run(command, check=True, capture_output=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"build: {usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss / 1e3:.0f} MB of memory")


def drag(page: Path) -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # the sandbox cannot start as root
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:

        def busy() -> float:
            metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return 1e3 * next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        for state, slider in DRAGS:
            browser.get("about:blank")
            browser.get(f"{page.as_uri()}#{state}")
            browser.execute_async_script(READY)
            browser.execute_cdp_cmd("Performance.enable", {})
            before = busy()
            times = browser.execute_async_script(DRAG, slider, STEPS)
            cpu, (median, slow) = (busy() - before) / STEPS, np.quantile(times, [0.5, 0.95])
            print(f"{slider:7}#{state:20} CPU {cpu:3.0f} ms; elapsed {median:3.0f} ms, 95 % under {slow:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch).resolve()
        if not (folder / "index.html").exists():
            build(folder)
        print(f"index.html: {(folder / 'index.html').stat().st_size / 1e6:.1f} MB")
        drag(folder / "index.html")
