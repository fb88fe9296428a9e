"""Stands for `tox` in a leg: `tox_elsewhere.py -e ENVIRONMENT [-- ARGUMENT...]`.

tox cannot install under Wine or qemu-user. So with LAUNCHER set, it is only asked for the environment's
commands, and a Python of .ci/platforms.py runs them. MORE_TESTS and MORE_CONFORMANCE add arguments.
"""

import configparser
import os
import shlex
import subprocess
import sys


def main(_, environment, *rest):
    kind = "TESTS" if environment.startswith("py") else environment.partition("-")[0].upper()
    arguments = ["-e", environment, "--", *rest[1:], *shlex.split(os.environ.get(f"MORE_{kind}", ""))]
    tox = [sys.executable, "-m", "tox"]
    if not (launcher := os.environ.get("LAUNCHER")):
        return subprocess.call([*tox, *arguments])
    settings = configparser.ConfigParser(interpolation=None)
    asking = [*tox, "config", "--colored", "no", "-k", "commands_pre", "commands", *arguments]
    settings.read_string(subprocess.check_output(asking, text=True))
    lines = "\n".join(settings[f"testenv:{environment}"].values()).splitlines()
    for program, *options in filter(None, map(shlex.split, lines)):
        if status := subprocess.call([launcher, *([] if program == "python" else ["-m", program]), *options]):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
