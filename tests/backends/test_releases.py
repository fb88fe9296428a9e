"""Environments and bisection, against a folder of wheels made here in place of an index."""

import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from uv import find_uv_bin

from dtypecheck.backends.installing.bisection import bisect, changes
from dtypecheck.backends.installing.environments import (
    cached_versions,
    environment_for,
    releases_between,
    remove_environment,
)
from dtypecheck.backends.installing.installers import Uv
from dtypecheck.backends.installing.uv_settings import kept_settings
from dtypecheck.backends.requests import BackendInfo
from dtypecheck.backends.runtimes import RUNTIMES, Runtime
from dtypecheck.cli import main
from dtypecheck.repro.script import requirements
from dtypecheck.support.errors import UsageError
from dtypecheck.worker.adapter import require_release

ACME = Runtime("acme", "standard", packages=("acme",), numpy_2_since="1.10")
DLL_NOT_FOUND = 0xC0000135


def write_wheel(folder, name, version, needs=()):
    path, about = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{about}/METADATA", "\n".join(lines + [f"Requires-Dist: {one}" for one in needs]))
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")
    return path


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    if subprocess.run([find_uv_bin(), "--version"], capture_output=True).returncode == DLL_NOT_FOUND:
        pytest.skip("uv needs bcryptprimitives.dll, which Wine 8 lacks")
    folder = tmp_path / "wheels"
    folder.mkdir()
    releases = [("acme", "1.9.0"), ("acme", "1.9.1"), ("acme", "1.10.0"), ("numpy", "1.26"), ("numpy", "2.0")]
    for name, version in releases:
        write_wheel(folder, name, version)
    settings = tmp_path / "uv.toml"
    settings.write_text(f"no-index = true\noffline = true\nfind-links = ['{folder}']", encoding="utf-8")
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("DTYPECHECK_CACHE", str(tmp_path / "my cache"))
    monkeypatch.setattr("dtypecheck.backends.installing.installers._PYTHON_MINORS", ())
    return folder


@pytest.fixture
def dated_index(wheels, tmp_path):
    """Replaces the folder of wheels with an index that says when each was uploaded."""
    days = {
        "acme": {"1.0": "2020-01-01", "2.0": "2023-01-01"},
        "glue": {"1": "2019-01-01", "2": "2020-02-01"},
        "numpy": {"1.17": "2019-01-01", "1.24": "2022-01-01", "2.0": "2024-01-01"},
        "onnx": {"1.6": "2019-01-01", "1.8": "2020-11-01", "1.12": "2022-01-01"},
        "ml-dtypes": {"0.2": "2023-06-01"},
    }
    for name, releases in days.items():
        (folder := tmp_path / "index" / name).mkdir(parents=True)
        links = []
        for version, day in releases.items():
            path = write_wheel(folder, name.replace("-", "_"), version, ["glue"] if name == "acme" else [])
            links.append(f'<a href="{path.name}" data-upload-time="{day}T00:00:00Z">{path.name}</a>')
        (folder / "index.html").write_text("".join(links), encoding="utf-8")
    settings = f"offline = true\nindex-url = '{(tmp_path / 'index').as_uri()}'"
    (tmp_path / "uv.toml").write_text(settings, encoding="utf-8")


def installed(folder):
    return {path.stem for path in folder.rglob("*.dist-info")}


def test_a_release_is_built_once_with_the_numpy_that_suits_it(wheels, capsys):
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(environment_for, [ACME] * 3, ["1.9", "1.9.1", "1.9"]))
    assert capsys.readouterr().err.count("Installing") == 1
    assert installed(folder) == {"acme-1.9.1", "numpy-1.26"}
    assert installed(environment_for(ACME, "latest")) == {"acme-1.10.0", "numpy-2.0"}
    assert cached_versions(ACME) == ["1.9.1", "1.10.0"]


def test_a_release_gets_the_dependencies_of_its_day_and_readers_of_a_year_later(dated_index):
    runtime = Runtime("acme", "standard", packages=("acme",), also_needs=("onnx", "ml_dtypes"))
    assert installed(environment_for(runtime, "1.0")) == {"acme-1.0", "glue-1", "numpy-1.17", "onnx-1.8"}
    newer = {"acme-2.0", "glue-2", "numpy-1.24", "onnx-1.12", "ml_dtypes-0.2"}
    assert installed(environment_for(runtime, "2.0")) == newer
    spec, info = (
        SimpleNamespace(runtime=runtime, version="1.0", plugin=None),
        BackendInfo("acme", "1.0", "any"),
    )
    in_a_script = requirements(SimpleNamespace(spec=spec, info=info))
    assert in_a_script == ["acme==1.0", "glue==1", "numpy==1.17", "onnx==1.8"]


def test_an_environment_from_before_dates_counted_is_rebuilt_once_the_index_is_there(wheels):
    folder = environment_for(ACME, "1.9.0")
    (folder / ".ready").write_bytes(b"")
    (folder / "debris").touch()
    away = wheels.rename(wheels.with_name("gone"))
    assert (environment_for(ACME, "1.9.0") / "debris").exists()
    away.rename(wheels)
    assert not (environment_for(ACME, "1.9.0") / "debris").exists()


def test_a_release_before_the_oldest_is_neither_installed_nor_listed(wheels):
    runtime = replace(ACME, oldest="1.9.1")
    with pytest.raises(UsageError, match=r"1\.9\.0 is older than 1\.9\.1"):
        environment_for(runtime, "1.9.0")
    assert releases_between(runtime, None, None) == ["1.9.1", "1.10.0"]
    with pytest.raises(UsageError, match="no release latest"):
        environment_for(replace(ACME, oldest="2"), "latest")
    assert cached_versions(ACME) == []


def test_the_manual_gives_each_oldest_release():
    docs = Path(__file__).parents[2] / "docs"
    rows = "".join((docs / name).read_text("utf-8") for name in ("backends.md", "rewriters.md")).splitlines()
    installed = [runtime for runtime in RUNTIMES.values() if runtime.packages and not runtime.java_release]
    assert {"onnxruntime", "onnxslim"} <= {runtime.name for runtime in installed}
    for runtime in installed:
        own = [row for row in rows if row.startswith(f"| `{runtime.name}` |")]
        assert any(f"| {runtime.oldest} |" in row for row in own), runtime.name


def test_a_release_that_may_use_the_network_is_refused_before_its_import():
    require_release("pytest", "1.0.0")
    with pytest.raises(RuntimeError, match="may use the network"):
        require_release("pytest", "1000.0")


def test_backends_does_not_call_a_backend_fine_that_only_starts(tmp_path, capsys):
    (tmp_path / "broken.py").write_text(
        "def prepare(model, device): raise OSError('no way')", encoding="utf-8"
    )
    assert main(["backends", str(tmp_path / "broken.py")]) == 2
    assert "no way" in capsys.readouterr().err
    assert main(["backends", "onnxruntime"]) == 0
    assert "gets a trivial model right" in capsys.readouterr().out


def test_the_cache_serves_without_the_index(wheels):
    folder = environment_for(ACME, "latest")
    wheels.rename(wheels.with_name("gone"))
    assert environment_for(ACME, "latest") == environment_for(ACME, "1.10") == folder
    assert not remove_environment(ACME, "1.10.0").exists()
    with pytest.raises(UsageError):
        environment_for(ACME, "latest")


def test_an_interrupted_build_is_made_again(wheels):
    folder = environment_for(ACME, "1.9.0")
    (folder / ".ready").rename(folder / "debris")
    assert cached_versions(ACME) == []
    assert not (environment_for(ACME, "1.9.0") / "debris").exists()


def test_a_release_that_does_not_exist_names_the_one_before(wheels):
    with pytest.raises(UsageError, match=r"the one before is 1\.9\.1"):
        environment_for(ACME, "1.9.7")


def test_releases_are_listed_in_order(wheels):
    assert releases_between(ACME, None, None) == ["1.9.0", "1.9.1", "1.10.0"]
    assert releases_between(ACME, "1.9.1", "1.9") == ["1.9.1"]


def test_an_installer_that_ends_without_a_word_has_its_status_named(monkeypatch):
    monkeypatch.setattr(
        "subprocess.run", lambda *_, **__: subprocess.CompletedProcess([], DLL_NOT_FOUND, "", "")
    )
    with pytest.raises(UsageError, match="died of STATUS_DLL_NOT_FOUND"):
        releases_between(ACME, None, None)


@pytest.mark.parametrize("start", range(1, 32))
def test_bisection_finds_a_fault_that_came_and_went(start):
    results = bisect(36, lambda position: start <= position < start + 4)
    assert changes(results) == [(start - 1, start), (start + 3, start + 4)]
    assert len(results) <= 18


def test_bisection_steps_over_releases_that_cannot_run_the_case():
    assert changes(bisect(40, lambda position: None if position in (0, 20, 21) else position > 20)) == [
        (19, 22)
    ]
    assert bisect(1, lambda position: True) == {0: True}
    assert len(bisect(40, lambda position: False, every=True)) == 40


@pytest.mark.parametrize(
    "arguments", [["-b", "jit"], ["-b", "onnxruntime@1.20"], ["--from", "yesterday"], ["--to", "1.20"]]
)
def test_bisect_refuses_bad_usage_before_it_installs(arguments, capsys):
    assert main(["bisect", "NoSuch-1/T=int8/edges", *arguments]) == 2
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("name", ["uv.toml", "pyproject.toml"])
def test_only_the_index_is_taken_from_a_projects_settings(wheels, tmp_path, monkeypatch, name):
    lines = ["no-index = true", "offline = true", "find-links = ['wheels']"]
    lines += ["override-dependencies = ['acme==1.9.0']", "resolution = 'lowest'"]
    lines += ["pip = {output-file = 'requirements.txt', target = 'vendored'}"]
    (tmp_path / name).write_text("\n".join(["[tool.uv]"] * (name != "uv.toml") + lines), encoding="utf-8")
    if name != "uv.toml":
        (tmp_path / "uv.toml").unlink()
    (below := tmp_path / "src").mkdir()
    (below / "requirements.txt").write_text("theirs", encoding="utf-8")
    (tmp_path / "pins.txt").write_text("acme==1.9.0", encoding="utf-8")
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("UV_OVERRIDE", str(tmp_path / "pins.txt"))
    monkeypatch.chdir(below)
    assert installed(environment_for(ACME, "1.10")) == {"acme-1.10.0", "numpy-2.0"}
    assert releases_between(ACME, None, None) == ["1.9.0", "1.9.1", "1.10.0"]
    assert [path.read_text("utf-8") for path in below.iterdir()] == ["theirs"]


@pytest.mark.skipif(sys.platform == "win32", reason="XDG_CONFIG_DIRS")
def test_the_nearer_settings_come_first(tmp_path, monkeypatch):
    for name, variable in (("project", "UNUSED"), ("user", "XDG_CONFIG_HOME"), ("system", "XDG_CONFIG_DIRS")):
        (tmp_path / name / "uv").mkdir(parents=True)
        text = f"index-url = 'file:///{name}'\n[[index]]\nurl = '{name}'"
        (tmp_path / name / "uv" / "uv.toml").write_text(text, encoding="utf-8")
        monkeypatch.setenv(variable, str(tmp_path / name))
    monkeypatch.delenv("UV_CONFIG_FILE", raising=False)
    monkeypatch.delenv("UV_NO_CONFIG", raising=False)
    monkeypatch.chdir(tmp_path / "project" / "uv")
    settings = kept_settings()
    assert settings["index-url"] == "file:///project"
    wanted = [str(tmp_path / name / "uv" / name) for name in ("project", "user", "system")]
    assert [index["url"] for index in settings["index"]] == wanted
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    assert "index" not in kept_settings()


def test_another_release_than_the_one_asked_for_is_refused(wheels, monkeypatch):
    install = Uv.install
    with monkeypatch.context() as patch:
        patch.setattr(Uv, "install", lambda self, _, folder: install(self, "1.9.0", folder))
        with pytest.raises(UsageError, match=r"Installing acme 1\.9\.1 gave acme 1\.9\.0"):
            environment_for(ACME, "1.9.1")
        assert cached_versions(ACME) == []
        folder = environment_for(ACME, "1.9.0")
    shutil.rmtree(folder.with_name("1.9.1"))
    folder.rename(folder.with_name("1.9.1"))  # as an override once left it
    assert "acme-1.9.1" in installed(environment_for(ACME, "1.9.1"))


def test_listing_ends_if_uv_keeps_offering_one_release(monkeypatch):
    monkeypatch.setattr("dtypecheck.backends.installing.installers.resolve", lambda *_: ["acme==1.9.0"])
    with pytest.raises(UsageError, match=r"offers acme 1\.9\.0 where <1\.9\.0"):
        releases_between(ACME, None, None)
