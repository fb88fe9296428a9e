"""One baseline across CPUs and platforms: in a diff, and where it has never been."""

from pathlib import Path

import numpy as np
import pytest

import dtypecheck
from tests.runner.made_up import Made, write_run

CASE = "Op-1/T=a/x"
BASELINE = """
format = 2
edition = 2
platforms = ["linux-x86_64", "windows-x86_64"]
{}

[[known]]
backend = "rt"
verdict = "wrong-value"
reason = "Saturates."
cases = ["Op-1/T=a/x"]
{}
"""
WRONG, OTHERWISE = (Made("wrong-value", np.float32([n, n])) for n in (2, 3))
REPORTING = 'report-on-new-platforms = ["rt"]'


def baseline(head="", limit=""):
    Path("known.toml").write_text(BASELINE.format(head, limit), encoding="utf-8")
    return "--baseline", "known.toml"


@pytest.mark.parametrize(
    ("limit", "on_linux", "on_windows", "status"),
    [
        ("cpu-dependent = true", WRONG, "pass", 0),
        ("cpu-dependent = true", "pass", WRONG, 0),
        ("cpu-dependent = true", WRONG, "crash", 1),
        ('platforms = ["linux"]', WRONG, "pass", 0),
        ('platforms = ["linux"]', "pass", WRONG, 1),
        ('platforms = ["linux"]', WRONG, OTHERWISE, 1),
        ("", WRONG, OTHERWISE, 0),
        ("", WRONG, "pass", 1),
        ("cpu-dependent = true", WRONG, Made(digest="other"), 1),
        ("cpu-dependent = true", "pass", Made(output=np.float32([1])), 1),
    ],
)
def test_a_diff_accepts_what_follows_from_the_baseline(cli, limit, on_linux, on_windows, status):
    runs = [
        write_run(Path("a.db"), {CASE: on_linux}),
        write_run(Path("b.db"), {CASE: on_windows}, platform="windows-x86_64"),
    ]
    assert cli("diff", *runs).status == 1
    assert cli("diff", *runs, *baseline(limit=limit)).status == status


def test_a_diff_names_the_features_that_one_cpu_lacks(cli):
    for name, cpu in (("a.db", ("avx2", "avx512vnni")), ("b.db", ("avx2",)), ("c.db", ("asimd",))):
        write_run(Path(name), {CASE: "pass"}, cpu=cpu)
    assert "Only A's CPU has avx512vnni" in cli("diff", "a.db", "b.db", "--markdown", "diff.md").out
    assert "avx512vnni" in Path("diff.md").read_text("utf-8")
    assert "CPU" not in cli("diff", "a.db", "c.db").out


def test_shards_from_different_cpus_merge(cli):
    write_run(Path("a.db"), {CASE: "pass"}, cpu=("avx2", "avx512vnni"), shard=[1, 2])
    write_run(Path("b.db"), {"Op-1/T=a/y": "pass"}, cpu=("avx2",), shard=[2, 2])
    with dtypecheck.merge(["a.db", "b.db"], "c.db") as run:
        assert run.backends[0].cpu == ("avx2",)


def test_a_new_platform_is_reported_until_the_baseline_has_seen_it(cli):
    cases = {CASE: "pass", "Op-1/T=a/y": "crash"}
    write_run(Path("linux.db"), {CASE: WRONG, "Op-1/T=a/y": "pass"})
    write_run(Path("mac.db"), cases, platform="macos-aarch64", keyword="op")
    assert cli("show", "mac.db", *baseline()).status == 1
    options = baseline(REPORTING)
    ended = cli("show", "mac.db", *options)
    assert ended.status == 0
    assert all(
        words in ended.out for words in ("never seen macos-aarch64", "Op-1/T=a/y", "1 not yet reviewed")
    )
    assert cli("diff", "linux.db", "mac.db", *options).status == 0

    assert cli("show", "mac.db", *options, "--update-baseline").status == 0
    assert "1 known" in cli("show", "mac.db", *options).out
    assert cli("show", "linux.db", *options).status == cli("diff", "linux.db", "mac.db", *options).status == 0
    write_run(Path("later.db"), cases | {CASE: "crash"}, platform="macos-aarch64")
    assert cli("show", "later.db", *options).status == 1


def test_other_backends_and_known_platforms_still_fail(cli):
    write_run(Path("jit.db"), {CASE: "crash"}, backends=["jit"], platform="macos-aarch64")
    write_run(Path("linux.db"), {CASE: "crash"})
    assert [cli("show", run, *baseline(REPORTING)).status for run in ("jit.db", "linux.db")] == [1, 1]
