import json
from types import SimpleNamespace

import pytest
from asv import config, environment, util

from stepbench.gate import asv_plugin
from tests.gate.repositories import write


@pytest.mark.parametrize(
    ("declared", "passed"),
    [
        ("tomli; python_version < '3.11' ", "tomli; python_version < '3.11'"),
        ("flit_core >=3.2,<4 ", "flit_core >=3.2,<4"),
        ("numpy 1.26", "numpy==1.26"),  # asv's own form, from its matrix
    ],
)
def test_pip_gets_a_requirement_as_it_is_meant(declared, passed):
    asv_plugin.setup()
    assert util.construct_pip_call(list, util.ParsedPipDeclaration(declared))()[3:] == [passed]


@pytest.mark.parametrize(("pin", "is_installed_again"), [("old", False), ("new", True)])
def test_a_moved_pin_is_installed_again(tmp_path, monkeypatch, pin, is_installed_again):
    url, info = f"git+https://example.org/t.git@{pin}", "lib/python3/site-packages/tool-1.dist-info"
    record = {"url": "https://example.org/t.git", "vcs_info": {"requested_revision": "old"}}
    files = {f"{info}/METADATA": "Name: tool", f"{info}/direct_url.json": json.dumps(record)}
    write(
        tmp_path, files | {"benchmarks/requirements.txt": f"# ours\ntool @ {url}  # pinned\n-e ."}
    )
    monkeypatch.chdir(tmp_path)
    calls = []
    env = SimpleNamespace(
        _path=tmp_path, run_executable=lambda _, call, cwd: calls.append(call[-1])
    )
    asv_plugin.follow_pins(env, SimpleNamespace(benchmark_dir="benchmarks", project="theirs"))
    assert calls == [url] * is_installed_again


def test_the_same_python_learns_where_the_users_files_are(tmp_path, monkeypatch):
    asv_plugin.setup()
    monkeypatch.chdir(tmp_path)
    same = environment.ExistingEnvironment(config.Config(), "same", {}, {})
    said = same.run(["-c", "import os; print(os.environ['ASV_CONF_DIR'])"], cwd="/")
    assert said.strip() == str(tmp_path)
