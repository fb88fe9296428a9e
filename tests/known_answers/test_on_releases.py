"""The releases that fail a known answer do so through `check`, and the generated suite finds its kind."""

import pytest

from dtypecheck.backends import Backend
from dtypecheck.judging.asking.trial import try_case
from dtypecheck.models.checking.check import CheckedModel
from dtypecheck.models.checking.results import CheckReport
from dtypecheck_generators import Selection, build_case, select
from tests.known_answers.test_known_answers import FOLDERS, about

pytestmark = pytest.mark.runtimes

# Where the operator and dtype alone would also take in other kinds of fault.
KEYWORDS = {
    "cast-chain-double-float-double": "cast-chain/float64,float32,float64",
    "cast-chain-float-half-float": "cast-chain/float32,float16,float32",
    "cast-chain-float-int-bool": "cast-chain/float32,int32,bool",
    "cast-float-int64-large": "T1=float32,T2=int64/edges",
    "cast-float8-fnuz-tiny-negative": "T1=float32,T2=float8_e4m3fnuz",
    "cast-nan-to-bool": "T1=float32,T2=bool/special",
    "div-int64-constant-fold": "folded/int64,Div",
    "dynamicquantize-all-zero": "DynamicQuantizeLinear-11/T1=float32/zeros",
    "layernorm-float16-stash": "T=float16,U=float32/large",
    "matmul-zero-batch-broadcast": "MatMul-13/T=float32/empty-batch",
    "mod-int-min-by-minus-one": "Mod-13/T=int64/edges",
    "pad-averagepool-fusion": "pad-then/float32,zeros,AveragePool",
    "qdq-maxpool-negative-scale": "qdq/int8,MaxPool,negative",
    "quickgelu-fusion-double": "activation/float64,quick-gelu",
    "reducesum-noop-axes-omitted": "T=float32/noop-axes-omitted",
}
# The spec leaves the answer open, but rules out what this release gives: 2^64 - 1 for 77 shifted right,
# where BitShift-11 says that the value decreases.
WRONG_BY_EVERY_READING = {("openvino==2026.5.1", "bitshift-uint64-by-width")}
PAIRS = sorted((release, folder) for folder in FOLDERS for release in about(folder)["fails_on"])


@pytest.fixture(scope="module")
def backend_for(pytestconfig):
    if "runtimes" not in pytestconfig.option.markexpr:
        pytest.skip("installs other runtimes; ask for it with -m runtimes")
    started = {}
    yield lambda release: started.setdefault(release, Backend(release.replace("==", "@")))
    for backend in started.values():
        backend.close()


@pytest.mark.parametrize(("release", "folder"), PAIRS, ids=[f"{r}-{folder.name}" for r, folder in PAIRS])
def test_a_release_fails_only_where_the_spec_rules_its_answer_out(release, folder, backend_for):
    facts, backend = about(folder), backend_for(release)
    checked, strict = CheckedModel(folder), facts.get("is_a_refusal", False)
    report = CheckReport.of(checked.parts([backend]))
    is_wrong = facts["spec"] != "ambiguous" or (release, folder.name) in WRONG_BY_EVERY_READING
    assert report.exit_status(strict) == is_wrong, report.results
    if is_wrong:
        keyword = KEYWORDS.get(folder.name, "")
        dtypes, suites = ((), ()) if keyword else (tuple(facts["dtypes"][:1]), ("ops",))
        selection = Selection(tuple(node.op for node in checked.graph.nodes), dtypes, suites, keyword=keyword)
        trials = (try_case(build_case(entry.id), backend, confirm=False) for entry in select(selection))
        assert any(trial.judgement.verdict.fails(strict) for trial in trials)
