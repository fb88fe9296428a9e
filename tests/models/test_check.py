from pathlib import Path

import numpy as np
import onnx
import pytest

from dtypecheck_reference.tensors import to_proto

MUTANT = Path(__file__).parents[2] / "benchmarks" / "mutation" / "mutant.py"
LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
ADD = "g (int64[n] a, int64[n] b) => (int64[n] y) { y = Add(a, b) }"

# It is sound on each node alone. With `size` nodes or more, it adds 1 to an Erf that follows a Div.
FUSING = """
import onnx
from dtypecheck_reference import interpreter

def prepare(model, device="CPU", size=2):
    nodes = list(model.graph.node)
    for div, erf in zip(nodes, nodes[1:]):
        if (div.op_type, erf.op_type) == ("Div", "Erf") and len(nodes) >= size:
            erf.op_type = "Cos"
    return interpreter.prepare(model)
"""


def chain(length=20):
    """The graph is too long for bounds to carry through."""
    steps = ["Tanh({})", "Add({}, one)"] * (length // 2)
    steps[11:13] = ["Div({}, one)", "Erf({})"]
    body = " ".join(
        f"t{n + 1} = {step.format(f't{n}')}" for n, step in enumerate(steps[:13] + ["Neg({})"] * 7)
    )
    return f"g (float[batch, 7] t0) => (float[batch, 7] t{length}) <float one = {{1}}> {{ {body} }}"


def failures(results):
    return [result for result in results if result["verdict"] not in ("pass", "imprecise")]


def test_a_sound_backend_passes_every_node_window_and_batch_size(save, check):
    status, results = check(save(chain()), "-b", "jit", "--dim", "batch=1,4")
    assert (status, {result["verdict"] for result in results}) == (0, {"pass"})
    assert [r["id"] for r in results if r["scope"] == "graph"] == [
        "batch=1/graph",
        "batch=4/graph",
        "one-session",
    ]
    assert sum(result["scope"] == "node" for result in results) == 40


def test_a_faulty_node_is_named_and_no_later_node_is_blamed(save, check, capsys):
    status, results = check(save(chain()), "-b", f"{MUTANT},op=Erf,dtype=float32,fault=via-bfloat16")
    assert status == 1
    assert [(r["verdict"], r["scope"], r["nodes"]) for r in failures(results)] == [
        ("wrong-value", "node", ["t13"]),
        ("wrong-value", "graph", ["t13"]),
    ]
    assert "'t13'" in capsys.readouterr().out


@pytest.mark.parametrize("size", [2, 6], ids=["in a window", "traced from the output"])
def test_a_fault_that_needs_adjacent_nodes_is_found(save, check, tmp_path, size):
    backend = tmp_path / "fusing.py"
    backend.write_text(FUSING, encoding="utf-8")
    status, results = check(save(chain()), "-b", f"{backend},size={size}")
    assert status == 1
    assert [(r["scope"], r["nodes"][-1]) for r in failures(results)] == [("window", "t13"), ("graph", "t13")]
    assert results[-1]["verdict"] == "wrong-value"


def test_generated_indices_fit_the_table(save, check):
    text = """g (int64[4, 9] ids) => (float[4, 9] y) <float[3] table = {1, 2, 3}>
        { i = Cast<to=6>(ids) y = Gather(table, i) }"""
    assert check(save(text), "-b", "onnxruntime")[0] == 0


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pb"])
def test_inputs_come_from_files(save, check, tmp_path, suffix):
    big, path = np.array([2**40, 1], np.int64), tmp_path / f"a{suffix}"
    writers = {".npy": np.save, ".npz": np.savez, ".pb": lambda to, x: onnx.save_tensor(to_proto(x), to)}
    writers[suffix](path, big)
    backend = f"{MUTANT},op=Add,dtype=int64,fault=via-int32"
    assert check(save(ADD), "-b", backend)[0] == 0
    status, results = check(save(ADD), "-b", backend, "--input", f"a={path}")
    assert status == 1
    assert f"a = {2**40}" in results[0]["witness"]["inputs"]


def test_stored_outputs_are_not_the_judge(save, check, capsys):
    folder = save(ADD, "case/model.onnx").parent
    (folder / "test_data_set_0").mkdir()
    for name in ("input_0", "input_1", "output_0"):
        onnx.save_tensor(to_proto(np.ones(2, np.int64)), folder / "test_data_set_0" / f"{name}.pb")
    assert check(folder, "-b", "jit")[0] == 0
    assert "stored outputs" in capsys.readouterr().out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["model.onnxtxt", "model.onnx"])
def test_text_is_read_however_it_was_saved(check, tmp_path, encoding, name):
    path = tmp_path / name
    path.write_text(f'<ir_version: 8, opset_import: ["": 17]>\n{ADD}\n', encoding=encoding, newline="\r\n")
    assert check(path, "-b", "interpreter")[0] == 0


def test_external_data_is_read_only_from_the_models_folder(save, check, tmp_path, capsys):
    path = save("g (float[2] x) => (float[2] y) { y = Add(x, x) }", "inner/model.onnx")
    model = onnx.load(path)
    model.graph.node[0].input[1] = "w"
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=1)
    entry = weights.external_data.add(key="location")
    for location, status in [("w.bin", 0), ("../w.bin", 2), (str(tmp_path / "w.bin"), 2)]:
        (path.parent / location).write_bytes(np.ones(2, np.float32).tobytes())
        entry.value = location
        path.write_bytes(model.SerializeToString())
        assert check(path, "-b", "onnxruntime")[0] == status
    assert "outside the model's folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"hello, world\n", "not an ONNX model"),
        (b"\x08\x07\x3a\x7f\x0a", "cut short"),
        (b"g (float[1] x) => (float[1] y) { y = }", "not a model in ONNX text"),
        (b"g () => " + b"(" * 100_000, "nests past the limit"),
    ],
    ids=["empty", "lfs", "text", "truncated", "bad-text", "deep"],
)
def test_a_file_that_is_no_model_is_named_in_one_sentence(check, tmp_path, capsys, content, words):
    (tmp_path / "m.onnx").write_bytes(content)
    assert check(tmp_path / "m.onnx")[0] == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--dim", "m=2"], "no dimension 'm'"),
        (["--dim", "n"], "--dim takes"),
        (["--dim", "n=999999999999"], "past the limit"),
        (["--input", "c=c.npy"], "no input 'c'"),
        (["--input", "a={objects}"], "pickled"),
        (["--input", "a={narrow}"], "must be int64, not int32"),
    ],
)
def test_bad_inputs_are_refused(save, check, tmp_path, capsys, flags, words):
    files = {"objects": tmp_path / "objects.npy", "narrow": tmp_path / "narrow.npy"}
    np.save(files["objects"], np.array([{}], object))
    np.save(files["narrow"], np.ones(2, np.int32))
    assert check(save(ADD), *(flag.format(**files) for flag in flags))[0] == 2
    assert words in capsys.readouterr().err


def test_a_type_conflict_names_its_node(save, check, capsys):
    assert check(save("g (int64[1] a, int32[1] b) => (int64[2] y) { y = Concat<axis=0>(a, b) }"))[0] == 2
    assert "Concat-13 node 'y'" in capsys.readouterr().err


def test_damaged_files_never_give_a_traceback(save, check, tmp_path):
    whole, random = save(chain()).read_bytes(), np.random.RandomState(0)
    statuses = set()
    for _ in range(150):
        damaged = bytearray(whole)
        for place in random.randint(len(whole), size=3):
            damaged[place] = random.randint(256)
        (tmp_path / "damaged.onnx").write_bytes(damaged)
        statuses.add(check(tmp_path / "damaged.onnx", "-b", "interpreter")[0])
    assert 2 in statuses and 3 not in statuses


def test_a_vision_model_of_opset_9_raises_no_alarm(check):
    assert check(LIGHT / "light_squeezenet.onnx")[0] == 0


@pytest.mark.download
def test_bert_raises_no_alarm_but_a_planted_fault_does(check, hub_model):
    mutant = f"{MUTANT},op=Softmax,dtype=float32,fault=via-float16"
    backends = ["-b", "jit", "-b", "onnxruntime", "-b", mutant]
    status, results = check(
        hub_model("onnx/model.onnx"), *backends, "--dim", "batch_size=2", "--dim", "sequence_length=8"
    )
    assert status == 1
    assert {r["backend"] for r in failures(results)} == {mutant}
    assert {tuple(r["ops"]) for r in failures(results) if r["scope"] != "graph"} == {("Softmax",)}
    assert failures(results)[0]["nodes"] == ["/encoder/layer.0/attention/self/Softmax"]
    assert all(r["drift"] < 5e-5 for r in results if r["scope"] == "graph" and r["backend"] != mutant)


# It is sound on parts, but a whole graph loses the last element of its output.
SHORTENING = """
from dtypecheck_reference import interpreter

class Shortened(interpreter.PreparedModel):
    def run(self, inputs):
        return [output[:-1] for output in super().run(inputs)]

def prepare(model, device="CPU"):
    return (Shortened if len(model.graph.node) > 12 else interpreter.PreparedModel)(model)
"""


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        ("y = Abs(t12)", "wrong-shape"),
        ("r = RandomNormalLike(t12) y = Add(t12, r)", "wrong-shape"),
        (
            "a = Abs(t12) e = Exp(a) s = ReduceSum(e) n = Cast<to = 7>(s) y = ConstantOfShape(n)",
            "wrong-shape",
        ),
        (
            "e = Exp(t12) r = Sqrt(e) p = Mul(r, r) q = Div(p, e) s = ReduceSum(q) n = Cast<to = 7>(s)"
            " y = ConstantOfShape(n)",
            "unspecified",
        ),
    ],
    ids=["fixed", "random values", "from floats", "from floats at a tie"],
)
def test_a_large_graph_is_held_to_its_shape_unless_rounding_decides_it(save, check, tmp_path, last, verdict):
    (backend := tmp_path / "shortening.py").write_text(SHORTENING, encoding="utf-8")
    steps = " ".join(f"t{n + 1} = Neg(t{n})" for n in range(12))
    _, results = check(save(f"g (float[9] t0) => (float[n] y) {{ {steps} {last} }}"), "-b", backend)
    assert next(one["verdict"] for one in results if one["id"] == "graph") == verdict
