import inspect
import re
import runpy
from pathlib import Path

import scenejax as sj

DOCS = Path(__file__).parents[2] / "docs"


def test_the_page_on_a_new_stage_runs_and_is_short(tmp_path, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (DOCS / "new-stage.md").read_text("utf-8"), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code, "utf-8")
    names = runpy.run_path("page.py")
    assert len(code.splitlines()) < 30
    assert len({trial.score for trial in names["found"].trials}) > 1
    assert names["result"].accuracy > 3 / len(names["test"].classes)


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"auto(?:class|function):: (\w+)", (DOCS / "api.md").read_text("utf-8")))
    public = {name: getattr(part, name) for part in (sj, sj.data, sj.ops, sj.swarm) for name in part.__all__}
    assert {name for name, thing in public.items() if callable(thing)} == listed
    assert [name for name in listed if not inspect.getdoc(public[name])] == []
