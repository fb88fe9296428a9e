"""Stands for `tox` in a leg: `tox_elsewhere.py [exec] -e ENVIRONMENT [-- ARGUMENT...]`.

tox cannot install under Wine or qemu-user. So with LAUNCHER set, it is only asked for the environment's
commands, and a Python of .ci/platforms.py runs them. MORE_TESTS and MORE_CONFORMANCE add arguments.
"""

import configparser
import os
import shlex
import subprocess
import sys

TOX = [sys.executable, "-m", "tox"]


def main(arguments):
    if arguments[0] == "-e":
        kind = "TESTS" if arguments[1].startswith("py") else arguments[1].partition("-")[0].upper()
        more = shlex.split(os.environ.get(f"MORE_{kind}", ""))
        arguments = [*arguments[:2], "--", *arguments[3:], *more]
    if not (launcher := os.environ.get("LAUNCHER")):
        return subprocess.call([*TOX, *arguments])
    for program, *options in [arguments[4:]] if arguments[0] == "exec" else commands_of(arguments):
        if status := subprocess.call([launcher, *([] if program == "python" else ["-m", program]), *options]):
            return status
    return 0


def commands_of(arguments):
    settings = configparser.ConfigParser(interpolation=None)
    asking = [*TOX, "config", "--colored", "no", "-k", "commands_pre", "commands", *arguments]
    settings.read_string(subprocess.check_output(asking, text=True))
    lines = "\n".join(settings[f"testenv:{arguments[1]}"].values()).splitlines()
    return filter(None, map(shlex.split, lines))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
