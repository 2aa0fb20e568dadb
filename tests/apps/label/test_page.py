"""The page in a real browser."""

import errno
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from scenejax.apps.label.table import LabelTable
from scenejax.data.labels.tables import read_table

KEYS = {"across": "1", "down": "2", "slant": "3"}

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def visit(browser):
    """Opens a tab. The test fails if a script does, or if the page asks any other address."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 640}), []

    def open_tab(address):
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("request", lambda asked: asked.url.startswith((address, "data:")) or faults.append(asked.url))
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.goto(address)
        return tab

    yield open_tab
    context.close()
    assert faults == []


@pytest.fixture
def labels(tmp_path):
    return lambda: {
        entry.file.name: entry.label for entry in read_table(tmp_path / "labels.csv") if entry.label
    }


def shown_name(tab):
    expect(tab.locator("#ask-name")).to_contain_text(".png")
    return Path(tab.inner_text("#ask-name")).name


def saved(tab):
    expect(tab.locator("#saved")).to_have_text("All saved")


def test_labelling_by_keyboard_and_then_in_the_grid(serve, visit, labels):
    tab, said = visit(serve().address), {}
    while len(set(said.values())) < 3 or len(said) < 9:
        name = shown_name(tab)
        said[name] = name.partition("_")[0]
        tab.keyboard.press(KEYS[said[name]])
    saved(tab)
    assert labels() == said

    expect(tab.locator("#activity")).to_be_empty()
    tab.keyboard.press("ArrowRight"), tab.keyboard.press("-"), tab.keyboard.press("Space")
    expect(tab.locator("#viewer img")).to_be_visible()
    tab.keyboard.press("Space")
    name, guess = shown_name(tab), tab.locator("#ask-guesses button").first.inner_text()
    tab.keyboard.press("Enter")
    saved(tab)
    assert labels()[name] in guess and len(labels()) == len(said) + 1
    tab.reload()
    shown_name(tab), tab.keyboard.press("Backspace")
    expect(tab.locator("#ask-name")).to_contain_text(name)
    assert labels() == said

    tab.click("nav >> text=Review"), tab.click("#classes >> text=down")
    expect(tab.locator(".tile .guessed").first).to_contain_text("down?")
    tab.locator(".tile").nth(0).click(), tab.locator(".tile").nth(3).click(modifiers=["Shift"])
    tab.keyboard.press("Enter")
    expect(tab.locator(".tile").nth(3).locator(".said")).to_have_text("✓ down")
    tab.locator(".tile").nth(4).click(), tab.select_option("#move", label="slant")
    expect(tab.locator(".tile").nth(4).locator(".said")).to_have_text("✓ slant")
    assert len(labels()) == len(said) + 5


def test_a_label_is_not_shown_as_done_until_it_is_on_disk(serve, visit, labels, monkeypatch):
    tab, other = visit(address := serve().address), visit(address)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(LabelTable, "_store", full)
        shown_name(tab), tab.keyboard.press("1"), tab.keyboard.press("2")
        expect(tab.locator("#problems")).to_contain_text("disk is full")
        assert tab.locator("#recent .said").count() == 0 and labels() == {}
        tab.reload()
        expect(tab.locator("#saved")).to_have_text("2 not saved")
    saved(tab)
    assert sorted(labels().values()) == ["across", "down"]
    expect(other.locator("#count")).to_have_text("2 of 60 labelled")


def test_groups_are_named_classes_merged_and_names_stay_text(serve, visit, labels, pile):
    markup = "<img src=x onerror=throw(1)>"
    for file in pile.iterdir():
        file.rename(file.with_name(f"{markup}{file.name}"))
    tab = visit(serve(classes=None).address)
    expect(tab.locator("#activity")).to_be_empty()
    expect(tab.locator(".group")).to_have_count(7)
    for place, name in enumerate([markup, "second"]):
        tab.locator(".group input").nth(place).fill(name), tab.keyboard.press("Enter")
    expect(tab.locator("#classes .cut")).to_have_text([markup, "second"])
    count = len(labels())

    tab.click("[aria-label='Edit second']"), tab.fill("#rename input", markup)
    tab.click("#do-rename:text('Merge')")
    expect(tab.locator("#classes .cut")).to_have_text([markup])
    assert list(labels().values()) == [markup] * count
    tab.click("nav >> text=Label")
    expect(tab.locator("#ask-name")).to_have_text(re.compile(re.escape(markup)))
    tab.click("#open-finish"), tab.click("#do-finish")
    expect(tab.locator("#finish .error")).to_contain_text("at least two classes")
    assert tab.locator("img[src=x]").count() == 0
