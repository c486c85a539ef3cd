"""The report's size and response in Chromium: python benchmarks/report.py [JOB ...]"""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright
from shared import cpu_timed, run_chosen, show

import bayesirr as bi

# Each action's milliseconds, up to and including the page's new layout: the median of five.
ACTIONS = """() => {
  const box = document.querySelector(".table");
  const set = (input, value) => { input.value = value; input.dispatchEvent(new Event("input")); };
  const actions = {
    search: (n) => set(box.querySelector("[type=search]"), n % 2 ? "1" : ""),
    sort: (n) => box.querySelectorAll("th")[n + 1].click(),
    explain: (n) => box.querySelectorAll("button.link")[n].click(),
    slider: (n) => set(document.querySelector("[type=range]"), 15 * n),
  };
  return Object.fromEntries(Object.entries(actions).map(([name, act]) => {
    const times = [0, 1, 2, 3, 4].map((n) => {
      const start = performance.now();
      act(n);
      document.body.offsetHeight;
      return performance.now() - start;
    });
    return [name, times.sort((a, b) => a - b)[2]];
  }));
}"""


@contextmanager
def opened(path, width=1200):
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.goto(path.as_uri(), timeout=300_000)
        page.wait_for_selector("body.live", timeout=300_000)
        yield page


def response():
    rounds = {
        "NIH": bi.datasets.load("nih"),
        "simulated": bi.simulate_ratings(n_items=20_000, seed=1),
    }
    rows = []
    for name, ratings in rounds.items():
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "report.html")
            options = {"engine": "exact", "share": 0.2, "progress": False, "seed": 1}
            seconds, _ = cpu_timed(lambda r=ratings, p=path, o=options: bi.write_report(r, p, **o))
            row = {"round": name, "items": ratings.n_items, "cpu_seconds": seconds}
            with opened(path) as page:
                row["listed"] = page.locator(".table [aria-live]").first.inner_text()
                rows.append(row | {"megabytes": path.stat().st_size / 1e6} | page.evaluate(ACTIONS))
    show("Milliseconds for each action", rows)


def picture():
    """Redraw docs/report.png."""
    from PIL import Image

    with tempfile.TemporaryDirectory() as scratch:
        names = {"item_name": "proposal", "rater_name": "reviewer", "title": "AIBS review scores"}
        path = Path(scratch, "report.html")
        bi.write_report(bi.datasets.load("aibs"), path, n_awards=12, seed=1, **names)
        whole = Image.new("RGB", (1440, 800), "white")
        with opened(path, 720) as page:
            for left in (0, 720):
                page.screenshot(path=(shot := Path(scratch, f"{left}.png")))
                whole.paste(Image.open(shot), (left, 0))
                page.evaluate(
                    "document.querySelector('.explorer').closest('section').scrollIntoView()"
                )
        whole.quantize(64).save(Path(__file__).parents[1] / "docs" / "report.png", optimize=True)


if __name__ == "__main__":
    run_chosen(response, picture)
