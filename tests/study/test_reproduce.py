"""A folder runs its studies again from what it holds, whatever became of the originals."""

import hashlib
import json
import math
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import stepbench as sb
from stepbench.cli import app
from stepbench.results.agreement import compare
from stepbench.results.pruning import prune
from stepbench.results.studies import read_studies
from stepbench.study.archiving import arguments
from stepbench.study.archiving.privacy import Secrets, shareable
from stepbench.study.archiving.survey import Survey
from stepbench.study.dependence.dependencies import Dependency, Kind
from stepbench.study.reproducing.reproduction import Reproduction
from tests.reports.fabricated import checkpoint, record, run, save

FILES = {
    "lab/steps.py": 'STEP = 0.1\nPASSWORD = "private"\n',
    "mine.py": """
import os
from pathlib import Path
import numpy as np
import stepbench as sb
from lab import steps

if mark := os.environ.get("LAB_MARK"):
    Path(mark).touch()

def descent(problem, x, rng):
    while True:
        x = x - steps.STEP * problem.gradient(x) * rng.uniform()
        yield x

def bowl(size: int = 3):
    centre = np.loadtxt(Path(__file__).parent / f"centre{size}.txt")
    return sb.problem(
        "function", objective=lambda x: (x - centre) @ (x - centre), start=np.zeros(size),
        gradient=lambda x: 2 * (x - centre), optimum=0.0,
    )

def length(problem, x):
    return x @ x
""",
    "centre3.txt": "1 2 3\n",
    "table.csv": "1,2,3\n4,5,7\n2,9,1\n3,3,8\n",
    "script.py": """
import os
import numpy as np
import stepbench as sb
from lab import steps

LOGIN = os.environ["LAB_LOGIN"]  # a private remark

def halving(problem, x, rng):  # only in the script
    assert LOGIN
    while True:
        x = problem.project(x - steps.STEP * problem.gradient(x))
        yield x

few = dict(seeds=[4], iterations=5, settle=0, out="results")
sb.run("mine.py:bowl", ["mine.py:descent", "pgd"], metrics={"length": "mine.py:length"}, **few)
steps.STEP = 1e-3
rng = np.random.default_rng()
sb.run(
    [sb.problem("nmf", data=__file__.replace("script.py", "table.csv"), rank=2),
     sb.problem("nmf", data=rng.uniform(size=(4, 3)), rank=2, label="in memory")],
    [halving, sb.solver("pgd", step=0.01, label="short")],
    start=(rng.uniform(size=(4, 2)), rng.uniform(size=(2, 3))),
    keep_data=True,
    metrics={"corner": lambda problem, x: x[0][0, 0]},
    **few,
)
""",
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A project that ran two studies, and was then moved."""
    project = tmp_path_factory.mktemp("first") / "project"
    for name, text in FILES.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    environment = os.environ | {"LAB_LOGIN": "ann:private-7"}
    subprocess.run(
        [sys.executable, project / "script.py"], cwd=project, env=environment, check=True
    )
    return project.rename(project.with_name("moved"))


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(original, tmp_path / "copy")


def reproduce(*words, answer=""):
    return CliRunner().invoke(app, ["reproduce", *map(str, words)], input=answer)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_folder_holds_source_digests_and_versions(original):
    from_objects, from_specs = read_studies(original / "results")
    assert set(from_specs.code.values()) == {"mine.py", "lab/steps.py"}
    assert set(from_objects.code.values()) == {"steps.py"}
    kept = original / "results/studies" / from_specs.name / "code"
    assert (kept / "mine.py").read_text() == FILES["mine.py"]
    for study, name in [(from_specs, "centre3.txt"), (from_objects, "table.csv")]:
        assert list(study.data.values()) == [hashlib.sha256(FILES[name].encode()).hexdigest()]
    (versions,) = sb.load(original / "results").provenance.versions
    assert {"python", "numpy", "scikit-learn"} <= json.loads(versions).keys()


def test_a_folder_gives_away_no_script_secret_or_place(original):
    kept = b"".join(contents(original / "results/studies").values())
    assert b"def halving(problem, x, rng):  # only in the script" in kept
    assert b"private" not in kept
    assert b"/project/mine.py" not in kept
    assert b"/project/script.py" not in kept
    assert read_studies(original / "results")[0].secrets == ["LAB_LOGIN", "PASSWORD"]


def test_data_in_memory_is_kept_only_if_asked(tmp_path, capsys):
    data = np.random.default_rng(0).uniform(size=(4, 3))
    own = sb.problem("nmf", data=data, rank=2, label="patients")
    sb.run([own, "rosenbrock"], "pgd", seeds=1, iterations=2, settle=0, out=tmp_path / "results")
    assert "cannot run patients (an array of 4 x 3)" in capsys.readouterr().err
    assert data[0, 0].tobytes() not in b"".join(contents(tmp_path).values())
    ran = reproduce(tmp_path / "results", "--yes")
    assert "Not checked, 1 run: the folder does not keep the data that patients" in ran.stdout
    assert "1 of 2 runs agree" in ran.stdout


@pytest.mark.parametrize(
    ("source", "is_secret"),
    [
        ('HF_TOKEN = "hf_Abc123xyz"', True),
        ('login(password="swordfish")', True),
        ('options = {"key": "0123456789abcdef01"}', True),
        ('def connect(url="postgres://ann:swordfish@db/lab"): ...', True),
        ('getenv("API_KEY", "swordfish")', True),
        ('correct(batch_key="X_pca_harmony", tokenizer="bert-base-2")', False),
        ('PAD_TOKEN = "<pad>"; secreted = "insulin"; KEY = "data/train.npz"', False),
    ],
)
def test_secrets_in_source_are_told_from_settings(source, is_secret):
    (secrets := Secrets()).note_source(source.encode())
    compile(left := secrets.out_of_source(source.encode()), "left", "exec")
    assert (left != source.encode()) == is_secret


@pytest.mark.parametrize(
    ("value", "is_data"),
    [
        ({f"patient {at}": (1.0, at) for at in range(12)} | {"x": (0,) * 9}, True),
        (tuple((1.0, 2.0, 3.0, at) for at in range(9)), True),
        (pd.DataFrame({"name": ["Ann"]}), True),
        ([np.zeros(99), np.array([-1.2, 1]), np.random.default_rng(0), os.environ], False),
        ({"step": 0.1, "betas": (0.9, 0.99)}, False),
    ],
)
def test_data_is_told_from_settings(value, is_data):
    assert bool(Survey(lambda: value, Secrets(), []).data) == is_data


def test_paths_in_objects_and_messages_lose_the_project_and_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    given = [here, here / "a.csv", f"{here}/", str(tmp_path / "b"), "/usr", os.environ]
    (packer := arguments.Packer()).objects.append(given)
    (here / "objects").write_bytes(packer.pickled())
    assert bytes(tmp_path) not in (here / "objects").read_bytes()
    assert arguments.unpickled(here / "objects", here) == [given]
    monkeypatch.setenv("LAB_TOKEN", "abc-123-xyz")
    assert shareable("refused abc-123-xyz") == "refused <withheld LAB_TOKEN>"
    assert shareable(f'File "{here}/my.py", {tmp_path}/b') == 'File "my.py", ~/b'
    used = Dependency(Kind.FILE, str(tmp_path / "b"))
    assert (str(used), Dependency.parse(str(used))) == ("file:~/b", used)


def test_it_agrees_after_the_project_moved_and_its_code_changed(project):
    (project / "lab/steps.py").write_text("STEP = 0.3\n")
    (project / "mine.py").unlink()
    before = contents(project / "results")
    ran = reproduce(project / "results", answer="y\n")
    assert ran.exit_code == 0, ran.output
    assert "Reproduced: 6 of 6 runs agree." in ran.stdout
    assert all(name in ran.stdout for name in ("objective", "gradients", "length", "corner"))
    assert contents(project / "results") == before
    assert len(sb.load(project / "results-reproduced").runs) == 6


def test_changed_and_missing_data_and_other_libraries_are_named(project):
    (project / "centre3.txt").write_text("1 2 3.001\n")
    (project / "table.csv").unlink()
    for file in project.glob("results/studies/*/study.json"):
        study = json.loads(file.read_text())
        file.write_text(json.dumps(study | {"libraries": {"scikit-learn": "0.1"}}))
    ran = reproduce(project / "results", "--yes", "--out", "again")
    assert ran.exit_code == 1
    for text in [
        "centre3.txt has changed",
        "table.csv is missing",
        "scikit-learn was 0.1",
        "descent on bowl differs",
        "Not checked, 2 runs",
        "Not reproduced: 2 of 6 runs agree.",
    ]:
        assert text in ran.stdout


@pytest.mark.parametrize("answer", ["", "n\n", "\n"])
def test_nothing_runs_without_a_yes(project, answer, monkeypatch):
    monkeypatch.setenv("LAB_MARK", str(mark := project / "mark"))
    ran = reproduce(project / "results", answer=answer)
    assert "runs code that is stored" in ran.stderr
    assert "mine.py" in ran.stderr
    assert "--yes" in str(ran.exception)
    sb.load(project / "results").table()
    assert not mark.exists()
    assert not (project / "results-reproduced").exists()


def test_runs_without_a_study_never_pass(project):
    with pytest.raises(sb.InputError, match=r"no study.*earlier stepbench"):
        Reproduction(save([run("p", "a", 0, 1)], project / "old"))
    found = Reproduction(save([run("p", "a", 0, 1, id="1")], project / "results"))
    assert (found.total, found.unchecked[0][0]) == (7, 1)


def test_pruning_deletes_a_study_with_its_last_run(project):
    prune(project / "results", solvers=["descent"])
    assert len(read_studies(project / "results")) == 2
    prune(project / "results", problems=["bowl"])
    assert not list(project.glob("results/**/mine.py"))
    assert len(Reproduction(project / "results").stages) == 1


def test_large_arrays_are_kept_once_and_come_back_apart(tmp_path, monkeypatch):
    packer, big = arguments.Packer(), np.asfortranarray(np.ones((100, 100)))
    given = {"shape": (2, 3), "far": math.inf, "arrays": [big, big, big.copy(order="F")]}
    encoded = json.loads(json.dumps(packer.encode(given)))
    (tmp_path / "objects").write_bytes(packer.pickled())
    ((name, content),) = packer.arrays.items()
    (tmp_path / name).write_bytes(content)
    back = arguments.decode(encoded, arguments.unpickled(tmp_path / "objects", tmp_path), str)
    np.testing.assert_equal(back, given)
    first, second, third = back["arrays"]
    assert (first is second, first is third, third.flags.f_contiguous) == (True, False, True)
    monkeypatch.setattr(arguments, "MOST_BYTES", big.nbytes // 2)
    (packer := arguments.Packer()).encode(big)
    with pytest.raises(sb.InputError, match="give the data as a file"):
        packer.pickled()


def traced(objectives, last=(), **columns):
    rows = [checkpoint(at, value, stationarity=1.0) for at, value in enumerate(objectives)]
    rows[-1] |= dict(last)
    return record("p", "a", 0, rows, kinds=["gradients"], **columns)


@pytest.mark.parametrize(
    ("new", "differing"),
    [
        (traced([8, 4, 2 + 1e-12], {"seconds": 99.0}), []),
        (traced([8, 4.001, 2]), ["objective"]),
        (traced([8, 4, math.nan]), ["objective"]),
        (traced([8, 4, 2], {"gradients": 4 + 1e-12}), ["gradients"]),
        (traced([8, 4], status="error"), ["status", "iterations"]),
    ],
)
def test_rounding_and_time_agree_and_nothing_else(new, differing):
    assert list(compare(traced([8, 4, 2]), new).differing) == differing


def test_under_a_time_limit_the_shared_checkpoints_decide():
    old = traced([8, 4, 2], budget_seconds=1.0)
    found = [compare(old, traced(values)).differing for values in ([8, 4], [8, 5, 2, 1], [8])]
    assert list(map(list, found)) == [[], ["objective"], ["checkpoints"]]
