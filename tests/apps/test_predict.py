import pytest

import scenejax as sj
from scenejax.apps.predict import Row, write_rows
from scenejax.runtime.cache import clear_cache

HEADER = "path,label,confidence,unsure,error,start,end\n"
FIRST, SECOND = [Row("a.png", "forest", 0.9, False)], [Row("b.png", "river", 0.5, True)]


def never_started():
    pytest.fail("The slow work began.")
    yield


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEJAX_CACHE", str(tmp_path / "cache"))
    write_rows(FIRST, tmp_path / "labels.csv")
    clear_cache()
    return tmp_path / "labels.csv"


def test_our_own_unchanged_file_is_replaced_by_plain_csv(out):
    write_rows(SECOND, out)
    assert out.read_text() == HEADER + "b.png,river,0.5,true,,,\n"


def test_a_corrected_or_foreign_file_is_refused_before_the_work(out):
    out.write_text(corrected := out.read_text().replace("forest", "meadow"))
    (foreign := out.with_name("theirs.csv")).write_text(HEADER)
    for path in (out, foreign, out.parent):
        with pytest.raises(sj.InputError, match=r"it is kept|not a file"):
            write_rows(never_started(), path)
    assert (out.read_text(), foreign.read_text()) == (corrected, HEADER)


@pytest.mark.parametrize("name", ["labels", "new"])
def test_an_edit_during_the_run_loses_neither_side(out, name):
    def rows():
        out.with_stem(name).write_text("mine")
        yield from SECOND

    with pytest.raises(sj.InputError, match=f"The new results are in .*{name}-2.csv"):
        write_rows(rows(), out.with_stem(name))
    assert out.with_stem(name).read_text() == "mine" and "river" in out.with_stem(f"{name}-2").read_text()


@pytest.mark.parametrize("rows", [[], [Row("typo", error="no such file")]])
def test_a_run_that_labelled_nothing_replaces_nothing(out, rows):
    before = out.read_text()
    assert write_rows(rows, out) == len(rows)
    assert out.read_text() == before


def test_a_link_is_followed_and_kept(out):
    (link := out.with_stem("link")).symlink_to(out)
    write_rows(SECOND, link)
    assert link.is_symlink() and "river" in out.read_text()
