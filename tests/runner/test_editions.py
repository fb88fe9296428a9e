"""The suite grows, and that turns no green run red."""

import re
from pathlib import Path

import pytest

from dtypecheck.baselines import load_baseline
from dtypecheck_generators import build_case
from tests.runner.made_up import Made, write_run

OLD, NEW = "Add-14/T=int32/old", "Add-14/T=int32/new"


@pytest.mark.parametrize("verdict", ["wrong-value", "unsupported"])
def test_a_later_case_does_not_fail_until_the_baseline_is_updated(cli, verdict):
    def show(cases, *flags, edition=2):
        run = write_run(Path("r.db"), cases, keyword="some", edition=edition)
        return cli("show", run, "--baseline", "known.toml", *flags)

    Path("known.toml").write_text('format = 1\n[[supported]]\ncases = ["Add-14/T=int32"]\n', encoding="utf-8")
    later = {OLD: "pass", NEW: Made(verdict, edition=2)}
    ended = show(later)
    assert (ended.status, "1 not yet reviewed" in ended.out, NEW in ended.out) == (0, True, True)
    assert show({**later, OLD: verdict}).status == 1

    assert show(later, "--update-baseline").status == 0
    assert load_baseline("known.toml").edition == 2
    assert "not yet reviewed" not in show(later).out
    assert show({**later, f"{NEW}er": Made(verdict, edition=2)}).status == 1


@pytest.mark.parametrize("pattern", [OLD, "Add-14/*"])
@pytest.mark.parametrize("verdict", ["pass", "unspecified", "wrong-shape"])
def test_an_entry_for_a_corrected_case_is_not_stale_until_the_baseline_is_updated(cli, pattern, verdict):
    def show(edition, *flags):
        cases = {OLD: Made(verdict, edition=edition), "Sub-14/T=int32/other": "pass"}
        run = write_run(Path("r.db"), cases, depth="full", edition=3)
        return cli("show", run, "--baseline", "known.toml", *flags).status

    entry = f'[[known]]\nverdict = "wrong-value"\nreason = "r"\ncases = ["{pattern}"]\n'
    Path("known.toml").write_text(f"format = 2\nedition = 2\n{entry}", encoding="utf-8")
    assert (show(2), show(3)) == (1, 0)
    assert show(3, "--update-baseline") == show(3) == 0
    assert not any("wrong-value" in one.kinds for one in load_baseline("known.toml").known)


def test_a_baseline_of_edition_2_stays_green_where_verdicts_were_corrected(cli):
    """It lists a false alarm that has gone, and lacks a fault that was excused."""
    gone = "AveragePool-22/T=float32/ceil-mode-counted"
    found = "ai.onnx.ml.Normalizer-1/T=int32/edges"
    entry = f'[[known]]\nverdict = "wrong-value"\nreason = "r"\ncases = ["{gone}"]\n'
    Path("known.toml").write_text(f"format = 2\nedition = 2\n{entry}", encoding="utf-8")
    verdicts = {gone: "unspecified", found: "wrong-value"}
    cases = {name: Made(verdict, edition=build_case(name).edition) for name, verdict in verdicts.items()}
    run = write_run(Path("r.db"), cases, keyword="some", edition=3)
    ended = cli("show", run, "--baseline", "known.toml")
    assert (ended.status, "0 stale" in ended.out, "1 not yet reviewed" in ended.out) == (0, True, True)
    assert cli("report", run, "--baseline", "known.toml", "--junit", "junit.xml").status == 0
    assert "<failure" not in Path("junit.xml").read_text(encoding="utf-8")


def test_without_a_baseline_every_edition_counts(cli):
    assert cli("show", write_run(Path("r.db"), {NEW: Made("crash", edition=2)}, edition=2)).status == 1


@pytest.mark.parametrize(
    ("pattern", "depth", "status"),
    [
        ("graphs/cast-chain/int8,uint16,int16/constant", "standard", 0),
        ("graphs/cast-chain/int8,uint16,*", "standard", 0),
        ("graphs/cast-chain/int8,uint16,*", "full", 1),
        ("graphs/cast-chain/int8,uint16,int8/*", "standard", 1),
    ],
)
def test_an_entry_for_a_case_beyond_the_depth_is_not_stale(cli, pattern, depth, status):
    entry = f'format = 2\nedition = 1\n[[known]]\nverdict = "crash"\nreason = "r"\ncases = ["{pattern}"]\n'
    Path("known.toml").write_text(entry, encoding="utf-8")
    run = write_run(Path("r.db"), {"graphs/cast-chain/int8,uint16,int8/constant": "pass"}, depth=depth)
    assert cli("show", run, "--baseline", "known.toml").status == status


def test_a_refusal_that_edition_1_excused_beside_a_known_one_is_not_lost_support(cli):
    known = f'[[known]]\nverdict = "error"\nreason = "r"\ncases = ["{OLD}"]\n'
    text = f'format = 1\n{known}[[supported]]\ncases = ["Add-14/T=int32"]\n'
    Path("known.toml").write_text(text, encoding="utf-8")
    cases = {OLD: "unsupported", "Add-14/T=int32/special": "unsupported", "Add-14/T=int32/plain": "pass"}
    ended = cli("show", write_run(Path("r.db"), cases, keyword="some"), "--baseline", "known.toml")
    assert (ended.status, "1 not yet reviewed" in ended.out) == (0, True)


@pytest.mark.parametrize(("number", "entries"), [(1, 3), (2, 1)])
def test_a_baseline_of_each_format_opens_whole(number, entries):
    baseline = load_baseline(Path(__file__).with_name("samples") / f"baseline-format-{number}.toml")
    assert (baseline.edition, len(baseline.known), len(baseline.supported)) == (number, entries, 1)


def test_format_2_must_give_its_edition(cli, refusal):
    run = write_run(Path("r.db"), {NEW: Made("crash", edition=2)}, edition=2)
    Path("known.toml").write_text("format = 2\n", encoding="utf-8")
    advice = re.search(
        r"lacks the key 'edition'.* '(edition = \d+)'", refusal("show", run, "--baseline", "known.toml")
    )
    Path("known.toml").write_text(f"format = 2\n{advice[1]}\n", encoding="utf-8")
    assert cli("show", run, "--baseline", "known.toml").status == 1


@pytest.mark.parametrize(("case_id", "status"), [("MatMulInteger-10/T1=int8,T2=int8/per-row", 0), (OLD, 1)])
def test_a_limit_that_edition_2_listed_as_an_error_is_not_stale(cli, case_id, status):
    known = f'[[known]]\nverdict = "error"\nreason = "r"\ncases = ["{case_id}"]\n'
    text = f'format = 2\nedition = 2\n{known}[[supported]]\ncases = ["*"]\n'
    Path("known.toml").write_text(text, encoding="utf-8")
    run = write_run(Path("r.db"), {case_id: "unsupported", "Abs-13/T=int8/a": "pass"}, keyword="some")
    assert cli("show", run, "--baseline", "known.toml").status == status
