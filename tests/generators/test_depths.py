"""Each depth holds the one before, and the first release's cases stay as they were."""

import hashlib
import os

import pytest

from dtypecheck_generators import Selection, groups, select
from dtypecheck_generators.patterns.declaring import GROUPS
from dtypecheck_generators.suites.combinations import combinations, selected_signatures
from dtypecheck_generators.suites.matrix import selected_plans

whole_matrix = pytest.mark.skipif(
    os.environ.get("DTYPECHECK_TEST_OPS") != "all", reason="lists every case; tox -e exhaustive does that"
)


def ids(depth, **fields):
    return {entry.id for entry in select(Selection(depth=depth, **fields))}


@pytest.mark.parametrize("opset", [None, 17])
def test_each_depth_holds_the_one_before(opset):
    smoke, standard, full = (
        ids(depth, ops=("Softmax",), opset=opset) for depth in ("smoke", "standard", "full")
    )
    assert set() < smoke < standard <= full


def test_smoke_meets_every_operator_with_each_type_and_each_pattern():
    entries = list(select(Selection(depth="smoke")))
    assert len(entries) <= 6000
    met = {(entry.ops[0], dtype) for entry in entries if entry.suite == "ops" for dtype in entry.dtypes}
    for signature in selected_signatures(Selection()):
        for op in combinations(signature).values():
            wanted = {(op.name, kind.dtype.name) for name, kind in op.types.items() if "(" not in name}
            assert wanted <= met
    drawn = {
        (entry.id.split("/")[1], entry.id.split("/")[2].partition(",")[2])
        for entry in entries
        if entry.suite == "graphs"
    }
    for group, patterns in GROUPS.items():
        assert {(group, name) for name, one in patterns().items() if one.dtypes and one.depth < 2} <= drawn


def test_a_case_beyond_the_depth_can_still_be_named():
    deep = "graphs/cast-chain/int8,uint16,int16/constant"
    chains = Selection(suites=("graphs",), depth="standard")
    assert "graphs/cast-chain" in groups(chains)
    assert deep not in {entry.id for entry in select(chains, "graphs/cast-chain")}
    assert [entry.id for entry in select(Selection(ids=(deep,), depth="smoke"))] == [deep]


@whole_matrix
def test_standard_keeps_its_limit_and_edition_1_its_ids():
    plans = [(plan.entry.id, plan.edition, plan.depth) for plan in selected_plans(Selection(depth="full"))]
    assert len({case_id.lower() for case_id, _, _ in plans}) == len(plans)
    assert sum(depth < 2 for _, _, depth in plans) <= 130_000
    first = sorted(case_id for case_id, edition, _ in plans if edition == 1)
    digest = hashlib.sha256("\n".join(first).encode()).hexdigest()
    assert (len(first), digest) == (
        79_116,
        "03f8f9f4f5b725f372529ccf03f7e7b3f59e6ea43ce14b20a3335358e4dd78da",
    )
