"""Installs runtimes on the JVM: Maven fetches their jars, and their worker is compiled against those."""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock
from onnx.parser import parse_model
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ... import worker
from ...support.errors import UsageError
from ...worker.arrays import tensor_of
from ...worker.frames import Payload, frame
from ..runtimes import Runtime
from ..spec import JAVA_RELEASE
from .tools import ToolFailed, output_of

# Models are tiny and a worker is often replaced, so a quick start is worth more than compiled code.
JAVA_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1g", "-XX:+SuppressFatalErrorMessage")
FETCH = ("--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars")
_ARCHIVE_TIMEOUT = 300  # In seconds, for the start that writes the archive of classes.
_STAGES = {"alpha": "a", "beta": "b", "M": "rc"}


def comparable(release: str) -> Version:
    """Turns Maven's 1.0.0-M2.1 into a version that Python can order."""
    number, stage, count, patch = re.split(r"-(alpha|beta|M)(\d*)\.?(\d*)$|$", release)[:4]
    return Version(
        number + (f"{_STAGES[stage]}{count or 0}" if stage else "") + (f".post{patch}" if patch else "")
    )


def sources_of(runtime: Runtime) -> Path:
    """Returns the folder with the runtime's pom.xml and Worker.java."""
    return Path(worker.__file__).with_name(runtime.name)


class Maven:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    def newest(self, wanted: str) -> str | None:
        return next(self.releases(wanted), None)

    def releases(self, wanted: str) -> Iterator[str]:
        """Yields releases, newest first.

        To resolve a range, Maven fetches their list into its local repository.
        """
        group, _, artifact = self.runtime.packages[0].partition(":")
        with tempfile.TemporaryDirectory(prefix="dtypecheck-") as folder:
            command = [_tool("mvn"), "--batch-mode", "--debug", "dependency:get", "-Dtransitive=false"]
            log = output_of([*command, f"-Dartifact={group}:{artifact}:RELEASE:pom"], folder=Path(folder))
        local = re.search(r"Using local repository at (.+)", log)
        lists = (
            Path(local[1].strip(), *group.split("."), artifact).glob("maven-metadata-*.xml") if local else ()
        )
        found = {one for path in lists for one in re.findall("<version>(.+?)<", path.read_text("utf-8"))}
        bounds = SpecifierSet(re.sub(r"[\d.]+-[\w.]+", lambda end: str(comparable(end[0])), wanted))
        known = (one for one in found if re.fullmatch(JAVA_RELEASE, one))
        chosen = [one for one in known if bounds.contains(comparable(one), prereleases=True)]
        return iter(sorted(chosen, key=comparable, reverse=True))

    def install(self, version: str, folder: Path) -> None:
        _tool("javac")  # before a long download
        folder.mkdir()
        shutil.copy(sources_of(self.runtime) / "pom.xml", folder)
        output_of([_tool("mvn"), *FETCH, *properties(version)], folder=folder)

    def version_in(self, folder: Path, package: str) -> str | None:
        artifact = package.partition(":")[2]
        jars = (folder / "jars").glob(f"{artifact}-[0-9]*.jar")
        return next((jar.stem.removeprefix(f"{artifact}-") for jar in jars), None)


def properties(version: str) -> list[str]:
    """Returns the pom's properties: the release, and the one platform whose native libraries are wanted."""
    system = {"win32": "windows", "darwin": "macosx"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower().replace("amd64", "x86_64").replace("aarch64", "arm64")
    return [f"-Drelease={version}", f"-Djavacpp.platform={system}-{machine}"]


def java_command(runtime: Runtime, folder: Path) -> list[str]:
    """Returns the command that starts the worker, and compiles that first if need be.

    What is built is named after the source and the JDK, since the folder outlives both.
    """
    source, java = sources_of(runtime) / "Worker.java", Path(_tool("java"))
    jdk = f"{java.resolve()} {java.stat().st_mtime_ns}"
    digest = hashlib.sha256(source.read_bytes() + os.fsencode(jdk)).hexdigest()[:12]
    jar, archive = folder / f"worker-{digest}.jar", folder / f"worker-{digest}.jsa"
    arguments = [*JAVA_FLAGS, "-cp", f"{jar}{os.pathsep}{folder / 'jars' / '*'}", "Worker"]
    ready = jar.with_suffix(".ready")
    if not ready.exists():
        with FileLock(f"{folder}.lock"):
            if not ready.exists():
                try:
                    _compile(source, folder, jar)
                except ToolFailed as error:
                    raise UsageError(
                        f"The worker does not fit {runtime.name} {folder.name}: {error}"
                    ) from None
                _archive_classes(java, arguments, archive)
                ready.touch()
    # A JVM that cannot use the archive starts without it.
    return [str(java), *([f"-XX:SharedArchiveFile={archive}"] if archive.exists() else []), *arguments]


def _compile(source: Path, folder: Path, jar: Path) -> None:
    """The classes go into a jar, since the JVM archives none if its class path has a folder of classes."""
    with tempfile.TemporaryDirectory(prefix="dtypecheck-") as classes:
        jars = str(folder / "jars" / "*")
        output_of([_tool("javac"), "-proc:none", "-cp", jars, "-d", classes, str(source)])
        with zipfile.ZipFile(jar, "w") as packed:
            for path in Path(classes).iterdir():
                packed.write(path, path.name)


def _archive_classes(java: Path, arguments: list[str], archive: Path) -> None:
    """Has the worker run one model, and the JVM keep the classes that it loaded, parsed and verified."""
    partial = archive.with_suffix(".partial")
    command = [str(java), f"-XX:ArchiveClassesAtExit={partial}", *arguments]
    with suppress(subprocess.SubprocessError, FileNotFoundError):
        subprocess.run(
            command, input=_trial_requests(), capture_output=True, check=True, timeout=_ARCHIVE_TIMEOUT
        )
        partial.chmod(0o644)  # The JVM makes it read-only, and Windows deletes no such file.
        partial.replace(archive)


def _trial_requests() -> bytes:
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Add(x, x) }'
    model, inputs = Payload(), Payload()
    model.add(parse_model(text).SerializeToString())
    run = {"op": "run", "session": 0, "feeds": {"x": inputs.describe(tensor_of(np.ones(2, np.float32)))}}
    return frame({"op": "start"}) + frame({"op": "load", "session": 0}, model) + frame(run, inputs)


def _tool(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise UsageError(f"This backend needs Maven and a JDK of 17 or later, and {name} is not on PATH.")
