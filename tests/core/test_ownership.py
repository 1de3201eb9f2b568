"""Whose code is this? The metadata here is as pip and conda write it."""

import json
import sys
from importlib import import_module

import numpy as np
import pytest

import stepbench as sb
from stepbench.core.fingerprints import code_fingerprint, user_modules
from stepbench.core.ownership import exceptions_to_sites, release_of
from stepbench.measure.own_modules import is_users

SITE = "prefix/lib/python3/site-packages"


@pytest.fixture
def install(tmp_path, monkeypatch):
    (tmp_path / "checkout").mkdir()

    def install(site=SITE, source=None, installer="pip", files=("lab/__init__.py",), text="N = 1"):
        name = files[0].replace("/__init__.py", "").replace("/", "_")
        info = f"{name}-1.0.dist-info"
        written = dict.fromkeys(files, text) | {
            f"{info}/METADATA": f"Name: {name}\nVersion: 1.0",
            f"{info}/INSTALLER": installer,
            f"{info}/RECORD": "".join(f"{file},sha256={hash(text)},5\n" for file in files),
        }
        if source:
            url = source if "://" in source else (tmp_path / source).as_uri()
            written[f"{info}/direct_url.json"] = json.dumps({"url": url})
        for file, content in written.items():
            (place := tmp_path / site / file).parent.mkdir(parents=True, exist_ok=True)
            place.write_text(content)
        monkeypatch.syspath_prepend(tmp_path / site)
        return str(tmp_path / site / files[0])

    yield install
    for name in [name for name in sys.modules if name.partition(".")[0] == "lab"]:
        del sys.modules[name]


COMPILED = ("lab/__init__.py", "lab/_fast.cpython-311-x86_64-linux-gnu.so")
WAYS = {
    "from an index": ({}, False),
    "pip install --user": ({"site": "home/.local/lib/python3/site-packages"}, False),
    "pip install --target": ({"site": "modules"}, False),
    "conda": ({"source": "checkout", "installer": "conda\n"}, False),
    "built for an HPC module": ({"source": "gone", "files": COMPILED}, False),
    "from a folder": ({"source": "checkout"}, True),
    "from a folder, compiled": ({"source": "checkout", "files": COMPILED}, True),
    "from a folder, to a target": ({"source": "checkout", "site": "modules"}, True),
    "from a folder that is gone": ({"source": "gone"}, True),
    "from a repository": ({"source": "https://example.org/lab.git"}, True),
}


@pytest.mark.parametrize(("how", "is_own"), WAYS.values(), ids=WAYS)
def test_the_distribution_decides(install, how, is_own):
    file, lab = install(**how), import_module("lab")
    assert is_users("lab") == is_own
    assert list(user_modules(lab)) == ["lab"] * is_own
    users, libraries = exceptions_to_sites()
    assert file.startswith(users) == (is_own and "site" not in how)
    assert file.startswith(libraries) == (not is_own and how.get("site") == "modules")


@pytest.mark.parametrize("mark", ["easybuild", ".spack"])
def test_what_a_cluster_s_package_manager_built_is_a_library(install, tmp_path, mark):
    (tmp_path / "prefix" / mark).mkdir(parents=True)
    assert release_of(install(source="gone")) == ("lab", "1.0")


def test_a_library_that_is_built_again_under_its_version_is_another(install):
    install(source="gone", files=COMPILED)
    before = code_fingerprint(lab := import_module("lab"))
    install(source="gone", files=COMPILED, text="N = 2")
    assert code_fingerprint(lab) != before


def test_a_checkout_is_the_user_s_whatever_is_installed_under_its_name(install, tmp_path):
    install()
    (tmp_path / "checkout/lab.egg-info").mkdir()
    (file := tmp_path / "checkout/lab.py").touch()
    sys.path.insert(0, str(file.parent))
    assert release_of(str(file)) is None


def test_parts_of_a_namespace_have_their_own_owners(install):
    assert release_of(install(files=["lab/theirs/__init__.py"])) == ("lab.theirs", "1.0")
    install(files=["lab/mine/__init__.py"], source="checkout")
    assert list(user_modules([import_module("lab.theirs"), import_module("lab.mine")])) == [
        "lab.mine"
    ]


def test_the_libraries_of_this_environment_are_not_the_user_s():
    """`.ci/run` runs this under conda too."""
    modules = [import_module(name) for name in ("numpy", "scipy.linalg", "sklearn.utils")]
    assert not user_modules(modules)
    assert not any(is_users(module.__name__) for module in modules)


def test_runs_depend_on_a_library_s_release_and_on_the_user_s_data(install, tmp_path):
    install("modules", files=["lab/theirs/__init__.py"])
    code = install(files=["lab/mine/__init__.py", "lab/mine/n.txt"], source="checkout", text="1")
    data = code.replace("__init__.py", "n.txt")

    def method(problem, x, rng):
        from lab import mine, theirs

        yield np.full_like(x, theirs.N * np.loadtxt(f"{mine.__path__[0]}/n.txt"))

    (text,) = sb.run("rosenbrock", method, seeds=1, iterations=1, settle=0).runs.dependencies
    used = json.loads(text)
    assert used["package:lab.theirs"] == "1.0"
    assert f"file:{data}" in used
    assert not [name for name in used if "modules" in name]
