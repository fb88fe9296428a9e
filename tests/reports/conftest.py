from pathlib import Path

import pytest

import dtypecheck
from tests.reports.browsing import opened, tab, visit  # noqa: F401
from tests.runner.conftest import cli, refusal  # noqa: F401
from tests.runner.made_up import Made, write_run

HOSTILE = (
    "</script><img src=x onerror=document.title=1><!--<script> ]]> &amp; \"' | ``` [a](b) @all"
    " \x00\x1b[31m\u202e\ufffe\n```\n# heading {{ 7 * 7 }}"
)


@pytest.fixture(scope="session")
def real_run(tmp_path_factory):
    """The interpreter, and a backend that is wrong on int16 and declines int8."""
    path = tmp_path_factory.mktemp("reports") / "real.db"
    selection = dtypecheck.Selection(("Abs",), ("int8", "int16", "float32"), ("ops",), 13)
    dtypecheck.run(path, ["interpreter", str(Path(__file__).with_name("faulty.py"))], selection).close()
    return path


@pytest.fixture(scope="session")
def planted_run(tmp_path_factory):
    ids = """
        Attention-23/T1=bfloat16,T2=bfloat16,U=bfloat16/ordinary
        Attention-23/T1=bfloat16,T2=bfloat16,U=float32/ordinary
        Attention-23/T1=float32,T2=float32,U=bfloat16/ordinary
        Attention-23/T1=float32,T2=float32,U=float32/ordinary
        Gather-13/T=int64,Tind=int32/ordinary
        Gather-13/T=int64,Tind=int64/ordinary
        Gather-13/T=string,Tind=int32/edges
        Gather-13/T=string,Tind=int64/no-indices
        Gather-13/T=string,Tind=int64/ordinary
        Gather-13/T=string,Tind=int64/ordinary+later-values
        MatMul-13/T=float32/edges
        ReduceSum-13/T=float32/edges
        ReduceSum-13/T=int64/ordinary
        Relu-14/T=float32/edges
        graphs/product/float32,transposed-by-vector/constant
        graphs/product-affine/float32,bias-relu/constant
        invalid/Relu-13/T=float32/disallowed-X-int32
    """
    path = tmp_path_factory.mktemp("reports") / "planted.db"
    backend = str(Path(__file__).with_name("planted.py"))
    dtypecheck.run(path, [backend], dtypecheck.Selection(ids=tuple(ids.split()))).close()
    return path


@pytest.fixture(scope="session")
def planted_page(planted_run):
    page = planted_run.with_suffix(".html")
    with dtypecheck.open_run(planted_run) as run:
        dtypecheck.report([run], page)
    return page


@pytest.fixture
def hostile_run(tmp_path):
    """Every text that comes from a model or a runtime is hostile. Only JSON can hold a lone surrogate."""
    lone = HOSTILE + "\ud800"
    made = Made("wrong-value", detail=HOSTILE, cause=HOSTILE, witness=(lone, [0], lone, lone, lone))
    cases = {f"Add{HOSTILE}/a": made}
    return write_run(
        tmp_path / "hostile.db", cases, backends=[lone], version=lone, platform=lone, keyword=lone
    )


@pytest.fixture
def changed_run(tmp_path):
    """A run and a baseline that has a result of every standing."""
    verdicts = {
        "Add-14/T=float32/fine": "pass",
        "Add-14/T=float32/open": "unspecified",
        "Div-14/T=float32/known": "wrong-value",
        "Exp-13/T=float32/new": "crash",
        "Log-13/T=float32/fixed": "pass",
        "Mul-14/T=float32/lost": "unsupported",
        "Neg-13/T=float32/gap": "unsupported",
    }
    baseline = tmp_path / "known.toml"
    baseline.write_text(
        'format = 1\n[[known]]\nverdict = "wrong-value"\nreason = "Rounds twice."\n'
        'cases = ["Div-14/T=float32/known", "Log-13/T=float32/fixed", "Add-14/*"]\n'
        '[[supported]]\ncases = ["Mul-14/T=float32"]\n',
        "utf-8",
    )
    return write_run(tmp_path / "changed.db", verdicts), baseline
