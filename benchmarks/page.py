"""How quickly the labelling page answers in Chromium, while it is still reading generated images.

python -m benchmarks.page 50000
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

# Milliseconds from a key press to the frame that shows the next image, and to the label's being on disk.
_PRESS = """async () => {
  const frame = () => new Promise(requestAnimationFrame), began = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "1", bubbles: true }));
  await document.querySelector("#ask-picture img").decode();
  await frame();
  const shown = performance.now() - began;
  while (document.querySelector("#saved").textContent !== "All saved") await frame();
  return [shown, performance.now() - began];
}"""
_SCROLL = """async () => {
  const gaps = [];
  for (let last = performance.now(); gaps.length < 300; ) {
    document.querySelector("#grid").scrollTop += 40;
    await new Promise(requestAnimationFrame);
    gaps.push(-last + (last = performance.now()));
  }
  return gaps;
}"""


def write_images(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    for number in range(count):
        coarse = Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8))
        coarse.resize((128, 128)).save(folder / f"{number:06}.jpg")


def tell(name: str, milliseconds: np.ndarray) -> None:
    print(
        "{}: median {:.0f} ms, 95th percentile {:.0f} ms".format(name, *np.percentile(milliseconds, [50, 95]))
    )


def measure(tab: Page, began: float) -> None:
    expect(tab.locator("#ask-picture img")).to_be_visible(timeout=600_000)
    print(f"First image: {time.monotonic() - began:.1f} s")
    expect(tab.locator("#ask-guesses button").first).to_be_visible(timeout=600_000)
    print(f"First guess: {time.monotonic() - began:.1f} s")
    presses = []
    for _ in range(40):
        time.sleep(0.5)
        presses.append(tab.evaluate(_PRESS))
    tell("Key press to next image", np.array(presses)[:, 0])
    tell("Key press to saved", np.array(presses)[:, 1])
    tab.click("nav >> text=Review")
    tab.select_option("#shown", label="All images")
    expect(tab.locator("#review-hint")).to_contain_text("images")
    tell("A frame while scrolling", np.array(tab.evaluate(_SCROLL)))


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (pile := Path(folder, "pile")).mkdir()
        write_images(pile, count)
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        command = [sys.executable, "-m", "scenejax", "label", pile, "--out", f"{folder}/labels.csv"]
        for visit in ("A new table", "The same again"):
            print(visit)
            began = time.monotonic()
            with subprocess.Popen(
                [*map(str, command), "--classes=red,green,blue"], stdout=subprocess.PIPE
            ) as run:
                try:
                    assert run.stdout is not None
                    tab.goto(next(line for line in run.stdout if b"http://" in line).decode().strip())
                    measure(tab, began)
                finally:
                    run.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]))
