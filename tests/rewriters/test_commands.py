"""Rewriters through the commands."""

import json
import subprocess
import sys
from pathlib import Path

import onnx
import onnx.parser
import pytest

from dtypecheck.cli import main

CARELESS = str(Path(__file__).with_name("careless.py"))
RELU, NEG, SUB = "Relu-14/T=float32/ordinary", "Neg-13/T=int64/edges", "Sub-14/T=float32/ordinary"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def results(*arguments):
    status = main([*arguments, "--json", "out.json"])
    return status, {one["id"]: one for one in json.loads(Path("out.json").read_bytes())["results"]}


def script_status(folder):
    return subprocess.run([sys.executable, f"{folder}/repro.py"], capture_output=True).returncode


def test_a_rewriter_that_returns_its_input_fails_nothing(capsys):
    Path("same.py").write_text("def rewrite(model):\n    return model\n", encoding="utf-8")
    selection = ["--op", "SequenceAt,RandomUniform", "--suite", "ops,invalid", "--depth", "smoke", "-j", "1"]
    status, found = results("run", "-b", "same", *selection)
    valid = [one for one in found.values() if one["suite"] != "invalid"]
    assert status == 0 and valid
    assert {(one["verdict"], one["unchanged"]) for one in valid} == {("pass", True)}
    assert f"left {len(valid)} of {len(valid)} models unchanged" in capsys.readouterr().out


def test_each_kind_of_fault_gets_its_verdict_and_a_baseline_holds_them(capsys):
    expected = {RELU: "wrong-value", NEG: "wrong-value", SUB: "invalid-model"}
    others = {"Abs": "pass", "Floor": "unsupported", "Ceil": "error", "Sign": "error"}
    expected |= {f"{op}-13/T=float32/ordinary": verdict for op, verdict in others.items()}
    run = ["run", *expected, "-b", CARELESS, "-j", "1"]
    status, found = results(*run, "-o", "run.db", "--all")
    assert status == 1
    assert {name: one["verdict"] for name, one in found.items()} == expected
    assert [name for name, one in found.items() if one["only_as_constants"]] == [NEG]
    assert found[NEG]["cause"] == "went through float64"
    assert "with the inputs as constants" in capsys.readouterr().out
    main(["report", "run.db", "-o", "report.html", "--markdown", "report.md"])
    for name in ("report.md", "report.html"):
        assert "left 0 of 4 models unchanged" in Path(name).read_text(encoding="utf-8")
    main([*run, "--baseline", "known.toml", "--update-baseline"])
    assert main([*run, "--baseline", "known.toml"]) == 0


@pytest.mark.parametrize(
    ("case", "culprit"), [(RELU, "drop_relu"), (NEG, "fold_neg_in_float64"), (SUB, "forget_an_operand")]
)
def test_repro_names_the_pass_and_its_script_notices_a_fix(case, culprit, capsys):
    tool, text = Path("tool.py"), Path(CARELESS).read_text(encoding="utf-8")
    tool.write_text(text, encoding="utf-8")
    assert main(["repro", case, "-b", "tool.py", "-o", "out", "--seconds", "1"]) == 0
    shown = capsys.readouterr().out
    assert f"pass     {culprit}\n" in shown and "Before:" in shown and "After:" in shown
    assert "unread" in Path("out/report.md").read_text(encoding="utf-8")
    assert onnx.load("out/rewritten.onnx").graph.node[-1].output == ["unread"]
    assert script_status("out") == 1
    tool.write_text(text.replace("(model, ())", f"(model, [{culprit!r}])"), encoding="utf-8")
    assert script_status("out") == 0


def test_passes_can_be_skipped():
    assert main(["run", RELU, SUB, "-b", f"{CARELESS},skip=drop_relu+forget_an_operand", "-j", "1"]) == 0
    assert main(["run", RELU, "-b", f"{CARELESS},skip=no_such_pass", "-j", "1"]) == 2


def test_check_finds_the_node():
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[9] x) => (float[9] y) { t = Relu(x) y = Exp(t) }'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    status, found = results("check", "model.onnx", "-b", CARELESS)
    nodes = {one["ops"][0]: one["verdict"] for one in found.values() if one["scope"] == "node"}
    assert (status, nodes) == (1, {"Relu": "wrong-value", "Exp": "pass"})


def test_fuzz_finds_a_fault(capsys):
    arguments = ["--op", "Relu", "--dtype", "float32", "--shrink", "0", "--count", "10", "--seed", "0"]
    assert main(["fuzz", "-b", CARELESS, *arguments]) == 1
    assert "wrong-value" in capsys.readouterr().out


def test_a_fused_node_is_judged_by_its_definition():
    case = "graphs/layer-norm/float32,mean-minus-input/constant"
    assert (
        results("run", case, "-b", "onnxruntime-offline,optimize=extended")[1][case]["verdict"]
        == "wrong-value"
    )


def test_bad_usage(capsys):
    assert main(["run", RELU, "-b", "onnx-converter"]) == 2
    assert "onnx-converter,opset=21" in capsys.readouterr().err
    assert main(["sweep", "Relu", "--dtype", "float16", "-b", CARELESS]) == 2
    assert "rewrites models" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("backend", "case", "verdict"),
    [
        ("onnx-converter,opset=18", "ReduceMax-13/T=float32/ordinary", "pass"),
        ("onnx-converter,opset=18", "Swish-24/T=float32/ordinary", "unsupported"),
        ("onnx-inference", "Conv-22/T=float32/ordinary", "pass"),
        ("onnxruntime-offline", "Add-14/T=float32/ordinary", "pass"),
        ("onnxruntime-offline,optimize=extended", "graphs/biased-gelu/float32/constant", "pass"),
        ("onnxruntime-offline,optimize=all", "graphs/product/float32,gemm-Relu/constant", "pass"),
        ("onnxruntime-float16", "Exp-13/T=float32/ordinary", "pass"),
        ("onnxruntime-transformers", "graphs/biased-gelu/float32/constant", "pass"),
    ],
)
def test_the_tools_of_onnx_and_onnxruntime(backend, case, verdict):
    one = results("run", case, "-b", backend, "-j", "1")[1][case]
    assert one["verdict"] == verdict
    assert verdict == "unsupported" or False in (one["unchanged"], one["unchanged_as_constants"])
