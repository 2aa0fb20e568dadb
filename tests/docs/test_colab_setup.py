"""The Colab notebook's first two cells, in an imitation of Colab."""

import json
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

CELLS = json.loads((Path(__file__).parents[2] / "docs/colab.ipynb").read_text(encoding="utf-8"))["cells"]
SETUP = "\n".join(["".join(cell["source"]) for cell in CELLS if cell["cell_type"] == "code"][:2])


@pytest.fixture
def colab(monkeypatch):
    """A fresh TPU runtime. It records the commands and the restart in one list."""
    machine = Mock(packages={"google", "google.colab"}, nvidia_smi=None, backend="tpu")
    monkeypatch.setitem(sys.modules, "google.colab", Mock())
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name in machine.packages)
    monkeypatch.setattr("shutil.which", lambda name: machine.nvidia_smi)
    monkeypatch.setattr("subprocess.run", machine.run)
    monkeypatch.setitem(sys.modules, "IPython", Mock(get_ipython=lambda: machine))
    monkeypatch.setattr("jax.default_backend", lambda: machine.backend)
    return machine


@pytest.mark.parametrize(("nvidia_smi", "plugin"), [(None, "jax[tpu]"), ("nvidia-smi", "jax[cuda12]")])
def test_one_command_installs_the_package_and_the_plugin_and_python_restarts(colab, nvidia_smi, plugin):
    colab.nvidia_smi = nvidia_smi
    with pytest.raises(SystemExit, match="Run all cells again"):
        exec(SETUP, {})
    assert [name for name, *_ in colab.mock_calls] == ["run", "kernel.do_shutdown"]
    assert colab.run.call_args.args[0][-2:] == [plugin, Path("/content/drive/MyDrive/scenejax")]


def test_after_the_restart_nothing_is_installed_and_a_cpu_is_refused(colab):
    colab.packages.add("scenejax")
    exec(SETUP, {})
    assert colab.mock_calls == []
    colab.backend = "cpu"
    with pytest.raises(AssertionError, match="no accelerator"):
        exec(SETUP, {})
