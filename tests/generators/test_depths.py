"""Each depth holds the one before, and the released cases stay as they were."""

import hashlib

import pytest

from dtypecheck_generators import Selection, groups, select
from dtypecheck_generators.catalog import files
from dtypecheck_generators.lookup import selected_rows
from dtypecheck_generators.suites.combinations import combinations, signatures_of
from dtypecheck_generators.suites.graphs import GROUPS, staged_cases
from dtypecheck_reference.dtypes import FLOAT16
from dtypecheck_reference.signatures import standard_operators


def ids(depth, **fields):
    return {entry.id for entry in select(Selection(depth=depth, **fields))}


@pytest.mark.parametrize("opset", [None, 17])
def test_each_depth_holds_the_one_before(opset):
    smoke, standard, full = (
        ids(depth, ops=("Softmax",), opset=opset) for depth in ("smoke", "standard", "full")
    )
    assert set() < smoke < standard < full


def test_smoke_meets_every_operator_with_each_type_and_each_pattern():
    entries = list(select(Selection(depth="smoke")))
    assert len(entries) <= 6000
    met = {(entry.ops[0], dtype) for entry in entries if entry.suite == "ops" for dtype in entry.dtypes}
    for signature in (one for op in standard_operators() for one in signatures_of(op, None)):
        for op in combinations(signature).values():
            wanted = {(op.name, kind.dtype.name) for name, kind in op.types.items() if "(" not in name}
            assert wanted <= met
    drawn = {
        (entry.id.split("/")[1], entry.id.split("/")[2].partition(",")[2])
        for entry in entries
        if entry.suite == "graphs"
    }
    assert len(GROUPS) > 60
    for group in GROUPS.keys() - {"chained"}:  # All chains are sampled, and listing them is slow.
        patterns = (item for item in GROUPS[group]().items() if not item[1].is_sampled)
        assert {(group, name) for name, one in patterns if one.dtypes and one.depth < 2} <= drawn


def test_a_case_beyond_the_depth_can_still_be_named():
    deep = "graphs/cast-chain/int8,uint16,int16/constant"
    chains = Selection(suites=("graphs",), depth="standard")
    assert "graphs/cast-chain" in groups(chains)
    assert deep not in {entry.id for entry in select(chains, "graphs/cast-chain")}
    assert [entry.id for entry in select(Selection(ids=(deep,), depth="smoke"))] == [deep]


@pytest.fixture(scope="module")
def rows():
    return [row for subject in files.subjects() for row in files.rows_in(subject)]


def test_standard_keeps_its_limit_and_edition_1_its_ids():
    assert len(ids("standard")) <= 130_000
    first = sorted(row.id for row in selected_rows(Selection(depth="full")) if row.edition == 1)
    digest = hashlib.sha256("\n".join(first).encode()).hexdigest()
    assert (len(first), digest) == (
        78_946,
        "06c7793da1eded79960ca5e13f6295ae0c98a2a1680520e386626f9be8205b1f",
    )


def test_the_ids_differ_on_any_file_system(rows):
    assert len({row.id.lower() for row in rows}) == len(rows)


def test_edition_2_keeps_its_ids_and_bytes(rows):
    """A row that is corrected on purpose leaves this list, and changes its digest."""
    lines = sorted(f"{row.id} {row.edition} {row.digest}" for row in rows if row.edition <= 2)
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    assert (len(lines), digest) == (
        300_219,
        "8004b6d138e56d835f9a6092a4f30d7cfb187efebdbc3ee73905469e3517f42b",
    )


def test_corrected_cases_keep_their_bytes_too(rows):
    lines = sorted(f"{row.id} {row.digest}" for row in rows if row.edition <= 2 or row.correction)
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    assert (len(lines), digest) == (
        301_162,
        "4bc706afb1a2f22404fa77090fdb498c2cf3e8a516517e1516cb0ee52219d613",
    )


@pytest.fixture(scope="module")
def graph_rows():
    """The chains of Casts through rare types share their neighbours with the usual ones."""
    rows = selected_rows(Selection(suites=("graphs",)))
    return [row for row in rows if not row.id.startswith("graphs/cast-chain/")]


def pattern_of(row):
    return row.id.rpartition("/")[0]


@pytest.mark.parametrize(
    "variation", ["in_functions", "in_branches", "in_loops", "twice", "hidden", "aliased"]
)
def test_standard_varies_the_structure_around_every_pattern(variation, graph_rows):
    patterns = {pattern_of(row) for row in graph_rows if row.stem_rank == 0}
    assert len(patterns) > 700
    assert not patterns - {pattern_of(row) for row in graph_rows if row.variation == variation}


def test_standard_asks_every_pattern_in_float16_that_can_have_it(graph_rows):
    asked = set(map(pattern_of, graph_rows))
    wanted = {
        f"graphs/{group}/float16,{name}".rstrip(",")
        for group in GROUPS.keys() - {"chained", "cast-chain"}
        for name, pattern in GROUPS[group]().items()
        if pattern.depth < 2 and FLOAT16 in pattern.dtypes and any(staged_cases(group, name, FLOAT16))
    }
    assert len(wanted) > 1000
    assert not wanted - asked


@pytest.mark.parametrize("version", ["Softmax-11", "LogSoftmax-11", "Hardmax-11", "Resize-10", "Clip-6"])
def test_standard_asks_an_old_version_whose_meaning_changed(version):
    selection = Selection(ops=(version.partition("-")[0],), suites=("ops",))
    assert any(entry.id.startswith(f"{version}/") for entry in select(selection))
