"""Runs Python as another platform on a Linux x86-64 machine: `python .ci/platforms.py PLATFORM ARGUMENT...`.

The first call builds a launcher, .tox/platforms/PLATFORM, which takes the arguments of `python` and so also
serves as a backend's `python=`. Every call installs the checkout into it.
"""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".tox" / "platforms"
CONSTRAINTS = ROOT / ".ci" / "constraints.txt"
PYTHON = "3.11"
NUMPY = {"windows": "numpy>=2", "windows-np1": "numpy==1.26.4", "aarch64": "numpy>=2"}
# qemu's models of x86-64 CPUs without VNNI. These launchers emulate the Python that runs this script.
X86_CPUS = {"x86-avx2": "Haswell-noTSX", "x86-avx": "SandyBridge"}
ARM_LIBC = Path("/usr/aarch64-linux-gnu/lib")

WINE_SETTINGS = {
    "WINEPREFIX": str(HOME / "wine"),
    "WINEARCH": "win64",
    "WINEDEBUG": "-all",
    # numpy 2 aborts on Wine's own C runtime, so Microsoft's comes first. The rest is switched off: the
    # installers for .NET and HTML, the debugger that holds up a crash, and WMI, which aborts Python 3.12.
    "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml,winedbg.exe,wbemprox=",
}
# Under Wine, Python dies at its start if a standard stream is a regular file.
THROUGH_PIPES = """\
if [ -f /dev/stdin ]; then exec < <(cat); fi
if [ -f /dev/stdout ] || [ -f /dev/stderr ]; then
    set -o pipefail
    { "${python[@]}" "$@" 2>&1 1>&3 3>&- | cat 1>&2; } 3>&1 | cat
    exit
fi
"""
# onnxruntime reads the CPU's features here, and would otherwise be shown the host's.
ARM_CPU = """\
processor\t: {number}
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x4
CPU part\t: 0xd0c
CPU revision\t: 1

"""


def main(name: str = "", *arguments: str) -> int:
    if name not in NUMPY | X86_CPUS:
        sys.exit(f"The first argument is one of {', '.join(NUMPY | X86_CPUS)}.")
    require_tools(name)
    HOME.mkdir(parents=True, exist_ok=True)
    launcher = HOME / name
    text = x86(name) if name in X86_CPUS else aarch64() if name == "aarch64" else windows(name)
    launcher.write_text(text, encoding="utf-8")
    launcher.chmod(0o755)
    return subprocess.call([launcher, *arguments]) if arguments else 0


def require_tools(name: str) -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("Emulation needs Linux on x86-64. On the real platform, plain `tox` runs the same tests.")
    needs: dict[str, object] = {"micromamba on PATH": shutil.which("micromamba")}
    if name in X86_CPUS:
        needs = {"qemu-x86_64 (apt-get install qemu-user)": shutil.which("qemu-x86_64")}
    elif name == "aarch64":
        needs["qemu-aarch64 (apt-get install qemu-user)"] = shutil.which("qemu-aarch64")
        needs["a C library for ARM (apt-get install libc6-arm64-cross)"] = list(ARM_LIBC.glob("libc.so*"))
    else:
        needs["wine (apt-get install wine wine64)"] = shutil.which("wine")
    if missing := [what for what, found in needs.items() if not found]:
        sys.exit(f"The platform {name} needs {' and '.join(missing)}.")


def windows(name: str) -> str:
    python = conda_python("win-64", "ucrt", "vc14_runtime")
    for unix_folder in ("lib", "bin"):  # Wine cannot tell lib from Lib
        shutil.rmtree(python / unix_folder, ignore_errors=True)
    ready = HOME / "wine" / ".ready"
    if not ready.exists():
        for command in (
            ["wine", "wineboot", "--init"],
            ["wine", "winecfg", "-v", "win10"],
            ["wineserver", "-w"],
        ):
            quiet = subprocess.DEVNULL
            subprocess.run(command, env=os.environ | WINE_SETTINGS, stdin=quiet, stderr=quiet, check=True)
        ready.touch()
    packages = install(name, "x86_64-pc-windows-msvc")
    settings = WINE_SETTINGS | {"PYTHONPATH": f"Z:{packages}"}
    return script(settings, ["wine", str(python / "python.exe")], THROUGH_PIPES)


def aarch64() -> str:
    python, root = conda_python("linux-aarch64", "libstdcxx"), HOME / "arm-root"
    (root / "proc").mkdir(parents=True, exist_ok=True)
    cpus = "".join(ARM_CPU.format(number=number) for number in range(os.cpu_count() or 1))
    (root / "proc" / "cpuinfo").write_text(cpus, encoding="utf-8")
    if not (root / "lib").is_symlink():
        (root / "lib").symlink_to(ARM_LIBC)
    # The guest cannot start an ARM program, so its `sys.executable` has to be this launcher.
    settings = {"PYTHONPATH": str(install("aarch64", "aarch64-manylinux_2_36")), "PYTHONHOME": str(python)}
    emulator = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", str(root), "-0", str(HOME / "aarch64")]
    emulator += ["-E", f"LD_LIBRARY_PATH={python / 'lib'}"]  # onnxruntime needs conda's libstdc++
    return script(settings, [*emulator, str(python / "bin" / f"python{PYTHON}")])


def x86(name: str) -> str:
    return script({}, ["qemu-x86_64", "-cpu", f"{X86_CPUS[name]},check=off", sys.executable])


def conda_python(subdir: str, *packages: str) -> Path:
    folder = HOME / subdir
    if not (folder / ".ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(folder), "--platform", subdir]
        command += ["--override-channels", "--channel", "conda-forge", f"python={PYTHON}", *packages]
        settings = {"MAMBA_ROOT_PREFIX": str(HOME / "mamba"), "CONDA_OVERRIDE_GLIBC": "2.36"}
        subprocess.run(command, env=os.environ | settings, check=True)
        (folder / ".ready").touch()
    return folder


def install(name: str, wheels: str) -> Path:
    """The checkout and its dependencies, into a folder for PYTHONPATH."""
    wanted = hashlib.sha256(CONSTRAINTS.read_bytes()).hexdigest()[:8]
    folder = HOME / f"{name}-packages-{wanted}"
    command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--target", str(folder)]
    command += [
        "--python-platform",
        wheels,
        "--python-version",
        PYTHON,
        "--constraint",
        ".ci/constraints.txt",
    ]
    subprocess.run(
        [*command, "--reinstall-package", "dtypecheck", ".[test]", NUMPY[name]], cwd=ROOT, check=True
    )
    return folder


def script(settings: dict[str, str], python: list[str], before: str = "") -> str:
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
    start = f"#!/bin/bash\n{exports}unset PYTHONDONTWRITEBYTECODE\npython=({shlex.join(python)})\n"
    return f'{start}{before}exec "${{python[@]}}" "$@"\n'


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
