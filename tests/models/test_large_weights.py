"""A large model's weights stay in their files. Most tests lower the size from which a model is large."""

import shutil
import sys
import tempfile
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import psutil
import pytest
from onnx.numpy_helper import from_array, to_array

import dtypecheck
from dtypecheck.backends import Backend, weights
from dtypecheck.backends.saved import SavedModel
from dtypecheck.cli import main
from dtypecheck.judging.outputs import grading
from dtypecheck.models.checking import ranges
from dtypecheck.models.evaluating import tables
from dtypecheck.models.evaluating.indexed_graph import IndexedGraph
from dtypecheck.models.loading import saving
from dtypecheck.models.loading.reading import read_model
from dtypecheck.models.mending import float16_conversion
from dtypecheck.models.spread.float32 import all_in_float32
from dtypecheck.repro.writing import repro
from dtypecheck_reference import interpreter, jit
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.errors import InvalidModel
from dtypecheck_reference.files import writing
from dtypecheck_reference.files.writing import references_in, with_weights_inside
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.mapping import maps, references
from dtypecheck_reference.tensors import from_bits, from_proto, to_proto

LAYER = """g (int64[1, 5] ids) => (float[1, 5, 64] y)
    { e = Gather(table, ids) p = MatMul(e, w) y = Tanh(p) }"""
RANDOM = np.random.default_rng(0)
WEIGHTS = {
    "table": RANDOM.uniform(-1, 1, (300, 64)).astype(np.float32),
    "w": RANDOM.uniform(-0.1, 0.1, (64, 64)).astype(np.float32),
}
IDS = np.array([[0, 299, 7, 150, 7]], np.int64)
# It takes a model only as a message, and multiplies by the transposed weights.
TRANSPOSING = """
from onnx import numpy_helper
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    for tensor in model.graph.initializer:
        if tensor.name == "w":
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).T.copy(), "w"))
    return interpreter.prepare(model)
"""


@pytest.fixture(autouse=True)
def low_threshold(monkeypatch):
    monkeypatch.setattr(references, "MOST_INSIDE", 2**15)
    monkeypatch.setattr(maps, "_MOST_READ", 1)


@pytest.fixture
def saved(save):
    def saved(text=LAYER, tensors=WEIGHTS, location="weights.bin", name="model.onnx"):
        model = onnx.load(path := save(text, name))
        model.graph.initializer.extend(to_proto(array, name) for name, array in tensors.items())
        onnx.save(model, path, save_as_external_data=bool(location), location=location)
        return path

    return saved


def expected(ids=IDS):
    return np.tanh(WEIGHTS["table"][ids].astype(np.float64) @ WEIGHTS["w"])


def on_onnxruntime(path):
    return onnxruntime.InferenceSession(path).run(None, {"ids": IDS})[0]


@pytest.mark.parametrize("location", ["weights.bin", None], ids=["external", "inside"])
def test_a_model_is_read_without_its_weights_and_is_the_same_with_them(saved, location):
    path = saved(location=location)
    model, whole = read_model(path).model, onnx.load(path)
    assert model.ByteSize() < 1000
    for tensor in whole.graph.initializer:
        tensor.ClearField("data_location")
    assert with_weights_inside(model) == whole
    np.testing.assert_allclose(interpreter.prepare(model).run([IDS])[0], expected(), atol=1e-6)


def test_a_large_file_that_is_cut_short_is_refused(saved):
    path = saved(location=None)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(dtypecheck.UsageError, match="cut short"):
        read_model(path)


@pytest.mark.parametrize("name", ["int4", "uint2", "float6_e2m3fn", "bool", "bfloat16", "complex64"])
def test_mapped_weights_of_every_layout_have_their_values(saved, monkeypatch, name):
    monkeypatch.setattr(references, "_PART", 3 * 2**10)
    dtype = dtype_named(name)
    patterns = RANDOM.integers(0, 2 if name == "bool" else 2 ** min(dtype.bits, 14), (401, 403))
    path = saved(tensors={"w": (array := from_bits(patterns, dtype))})
    (tensor,) = read_model(path).model.graph.initializer
    assert tensor.data_location == tensor.EXTERNAL
    assert (found := from_proto(tensor)).dtype == array.dtype and found.shape == array.shape
    assert found.tobytes() == array.tobytes()


def test_float16_weights_are_widened_without_a_copy_in_the_model(saved):
    half = {"table": WEIGHTS["table"].astype(np.float16)}
    wide = all_in_float32(read_model(saved(tensors=half)).model)
    assert wide.ByteSize() < 1000
    for model in (wide, with_weights_inside(wide)):
        found = from_proto(model.graph.initializer[0])
        assert found.dtype == np.float32 and np.array_equal(found, half["table"])


def test_two_models_with_one_location_keep_their_own_weights(saved):
    first = read_model(saved(name="a/model.onnx")).model
    second = read_model(saved(tensors={"table": -WEIGHTS["table"]}, name="b/model.onnx")).model
    tables = [from_proto(model.graph.initializer[0]) for model in (first, second)]
    assert np.array_equal(tables[0], WEIGHTS["table"]) and np.array_equal(tables[1], -WEIGHTS["table"])


def test_only_a_file_that_has_been_vetted_is_mapped(saved):
    tensor = onnx.load(path := saved(), load_external_data=False).graph.initializer[0]
    tensor.external_data[0].value = str(path.with_name("weights.bin"))
    with pytest.raises(InvalidModel, match="has not been loaded"):
        from_proto(tensor)


def test_a_shape_that_does_not_fit_its_bytes_is_refused(saved, capsys):
    model = onnx.load(path := saved(), load_external_data=False)
    model.graph.initializer[0].dims[0] = 2**40
    path.write_bytes(model.SerializeToString())
    assert main(["check", str(path)]) == 2
    assert "76800 bytes are not a float32 tensor" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="the file would not be sparse")
def test_a_table_past_every_limit_is_used_without_being_read(save):
    path = save("""g (int64[2] ids) => (float[2, 4096] y) <int64[2] s = {-1, 4096}>
        { t = Reshape(table, s) y = Gather(t, ids) }""")
    model, rows, last = onnx.load(path), 2**17 + 1, np.arange(4096, dtype=np.float32)
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, 64, 64], data_location=1)
    table.external_data.add(key="location", value="table.bin")
    path.write_bytes(model.SerializeToString())
    with path.with_name("table.bin").open("wb") as file:
        file.seek((rows - 1) * last.nbytes)
        file.write(last.tobytes())
    tracemalloc.start()
    try:
        prepared = interpreter.prepare(read_model(path).model)
        assert np.array_equal(prepared.run([np.array([-1, 0])])[0], [last, 0 * last])
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()
    assert np.array_equal(jit.prepare_file(str(path)).run([np.array([-1, 0])])[0], [last, 0 * last])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the resident size of one map")
def test_pages_that_have_been_read_are_given_back(saved):
    path = saved()
    prepared = interpreter.prepare(read_model(path).model)
    prepared.run([IDS])
    assert resident_sizes(path.with_name("weights.bin")) == [0]
    from_proto(read_model(path).model.graph.initializer[0]).sum()
    assert resident_sizes(path.with_name("weights.bin")) > [0]


def resident_sizes(path):
    return [one.rss for one in psutil.Process().memory_maps() if one.path == str(path)]


def test_every_backend_gets_the_weights_and_nothing_is_left_behind(saved, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = saved()
    report = dtypecheck.check(path, ["jit", "onnxruntime", "interpreter", "onnxruntime-offline"])
    assert {result.verdict for result in report.results} == {"pass"} and not report.cut_out_errors
    assert len(report.results) == 4 * 5
    assert not list(scratch.iterdir())
    assert sys.platform == "darwin" or not resident_sizes(path.with_name("weights.bin"))


def test_a_fault_is_found_and_its_script_holds_the_weights(saved, check, tmp_path):
    (backend := tmp_path / "backend.py").write_text(TRANSPOSING, encoding="utf-8")
    path = saved(
        tensors={**WEIGHTS, "w": np.tile(WEIGHTS["w"], (2, 2)), "table": np.tile(WEIGHTS["table"], 2)}
    )
    status, results = check(path, "-b", backend)
    failed = [result["id"] for result in results if result["verdict"] == "wrong-value"]
    assert (status, failed) == (1, ["node-1-MatMul", "graph"])
    folder = repro(path, str(backend), tmp_path / "repro", seconds=0).folder
    assert not references_in(model := onnx.load(folder / "model.onnx"))
    assert [node.op_type for node in model.graph.node] == ["MatMul"]


def test_a_backend_that_loads_no_file_is_told_why_it_gets_no_model_past_2_gb(saved, check, monkeypatch):
    monkeypatch.setattr(writing, "MAX_MESSAGE_BYTES", 2**16)
    status, results = check(saved(), "-b", "interpreter", "-b", "jit")
    graphs = {result["backend"]: result for result in results if result["id"] == "graph"}
    assert (status, graphs["interpreter"]["verdict"], graphs["jit"]["verdict"]) == (1, "unsupported", "pass")
    assert "cannot load a model from its file" in graphs["interpreter"]["detail"]


@pytest.mark.parametrize("obstacle", ["another machine", "a full disk"])
def test_the_weights_go_inside_where_no_file_reaches_the_worker(saved, monkeypatch, obstacle):
    if obstacle == "a full disk":
        monkeypatch.setattr(weights, "_SPARE_DISK", 2**62)
    else:
        monkeypatch.setattr(SavedModel, "description", lambda self: {"path": "elsewhere", "size": 1})
    with Backend("onnxruntime") as backend:
        outcome = backend.execute(read_model(saved()).model.SerializeToString(), {"ids": IDS})
    np.testing.assert_allclose(outcome.outputs[0], expected(), atol=1e-6)


def test_mend_writes_external_data_that_stands_alone(saved, tmp_path, capsys):
    path, target = saved(name="old/model.onnx"), tmp_path / "new" / "mended.onnx"
    for _ in range(2):  # The second replaces the first.
        assert main(["mend", str(path), "-o", str(target)]) == 0
    assert "mended.onnx.data" in capsys.readouterr().out
    assert sorted(file.name for file in target.parent.iterdir()) == ["mended.onnx", "mended.onnx.data"]
    shutil.rmtree(path.parent)
    onnx.checker.check_model(target, full_check=True)
    np.testing.assert_allclose(on_onnxruntime(target), expected(), atol=1e-6)


@pytest.mark.parametrize("is_input", [True, False], ids=["the input's", "another model's"])
def test_mend_keeps_the_data_of_a_model_that_was_renamed(saved, tmp_path, is_input):
    renamed = saved(location="model.onnx.data").rename(tmp_path / "renamed.onnx")
    before = (data := tmp_path / "model.onnx.data").read_bytes(), data.stat().st_ino
    if is_input:
        shutil.copy(renamed, tmp_path / "model.onnx")
    report = dtypecheck.mend(renamed if is_input else saved(name="other.onnx"), tmp_path / "model.onnx")
    assert report.external_data == str(tmp_path / "model.onnx.2.data")
    assert (data.read_bytes(), data.stat().st_ino) == before
    np.testing.assert_allclose(on_onnxruntime(tmp_path / "model.onnx"), expected(), atol=1e-6)


def test_mend_converts_weights_to_float16_on_their_way_to_the_new_file(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MAX_MESSAGE_BYTES", 2**15)
    monkeypatch.setattr(float16_conversion, "to_proto", None)
    target = tmp_path / "half.onnx"
    assert main(["mend", str(saved()), "--float16", "-o", str(target)]) == 0
    stored = {array.shape: array for array in map(to_array, onnx.load(target).graph.initializer)}
    for weights_before in WEIGHTS.values():
        assert stored[weights_before.shape].tobytes() == weights_before.astype(np.float16).tobytes()
    np.testing.assert_allclose(on_onnxruntime(target), expected(), atol=2e-3)


def test_mend_leaves_one_file_as_one_while_it_fits(saved, tmp_path, monkeypatch):
    path = saved(location=None)
    assert dtypecheck.mend(path, tmp_path / "one.onnx").external_data is None
    assert onnx.load(tmp_path / "one.onnx") == onnx.load(path)
    monkeypatch.setattr(saving, "MAX_MESSAGE_BYTES", 2**16)
    assert dtypecheck.mend(path, tmp_path / "two.onnx").external_data


def test_a_write_that_fails_leaves_the_earlier_files(saved, tmp_path):
    model, target = read_model(path := saved()).model, tmp_path / "out" / "mended.onnx"
    model.graph.initializer.append(from_array(np.ones(2**12, np.float32), "new"))
    saving.save_model(model, target, [], was_split=True)
    assert to_array(onnx.load(target).graph.initializer[2]).sum() == 2**12
    before = {file: file.read_bytes() for file in target.parent.iterdir()}
    path.with_name("weights.bin").write_bytes(b"short")
    with pytest.raises(InvalidModel, match="cut short"):
        saving.save_model(model, target, [], was_split=True)
    assert {file: file.read_bytes() for file in target.parent.iterdir()} == before


# It notes the bytes and nodes of each model, and then does `change` to it.
NOTING = """
import pathlib, numpy as np
from onnx import numpy_helper

def rewrite(model, change=""):
    with pathlib.Path(__file__).with_name("sizes.txt").open("a") as file:
        print(len(model.graph.node), model.ByteSize(), file=file)
    for tensor in model.graph.initializer:
        if change == "table" and tensor.name == "table":
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(2), "table"))
    if change == "twice" and len(model.graph.node) == 4:
        model.graph.node.append(model.graph.node[-1])
    return model
"""
RESHAPED = """g (int64[5] flat) => (float[1, 5, 64] y) <int64[2] s = {1, 5}>
    { ids = Reshape(flat, s) e = Gather(table, ids) p = MatMul(e, w) y = Tanh(p) }"""


@pytest.mark.parametrize(
    ("change", "failures"),
    [
        ("", {}),
        ("table", {"node-1-Gather": "wrong-value", "graph": "wrong-value"}),
        ("twice", {"graph": "invalid-model"}),
    ],
)
def test_a_rewriter_gets_the_whole_table_only_with_the_whole_graph(
    saved, tmp_path, monkeypatch, change, failures
):
    monkeypatch.setattr(tables, "LARGE_TABLE", 2**15)
    (rewriter := tmp_path / "rewriter.py").write_text(NOTING, encoding="utf-8")
    report = dtypecheck.check(saved(RESHAPED), [f"{rewriter},change={change}" if change else str(rewriter)])
    assert {one.id: one.verdict for one in report.results if one.verdict != "pass"} == failures
    asked = [tuple(map(int, line.split())) for line in (tmp_path / "sizes.txt").read_text().splitlines()]
    assert {nodes for nodes, size in asked if size > WEIGHTS["table"].nbytes} == {4}
    assert len(asked) > 8 and asked[0][0] == 4, "the whole graph comes first"
    assert change or [nodes for nodes, _ in asked].count(4) == 2, "as it is, and with constant inputs"
    assert report.results[-1].id == "graph", "and is reported last"


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_short_table_gives_the_same_rows(save, monkeypatch, axis):
    monkeypatch.setattr(tables, "LARGE_TABLE", 0)
    text = f"g (float[300, 64] t, int32[2, 2] i) => (float[?, ?, ?] y) {{ y = Gather<axis = {axis}>(t, i) }}"
    values = {"t": WEIGHTS["table"], "i": np.array([[-3, 40], [40, 9]], np.int32)}
    indexed = IndexedGraph(load_model(onnx.load(save(text))), values)
    _, short = tables.with_short_tables(indexed, [0], values)
    assert short["t"].shape[axis] == 5 and short["i"].dtype == np.int32 and short["i"][0, 0] < 0
    assert np.array_equal(short["t"].take(short["i"], axis), values["t"].take(values["i"], axis))


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_the_parts_of_an_array_hold_each_element_once(monkeypatch, order):
    monkeypatch.setattr(maps, "_PART", 2**9)
    array = np.arange(70 * 3 * 130, dtype=np.int32).reshape(70, 3, 130).transpose(order)
    parts = [array[part].ravel() for part in maps.parts_of(array)]
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(array.size)) and len(parts) > 100
    assert np.array_equal(copy := maps.in_row_order(array), array) and copy.flags.c_contiguous


def test_one_wrong_element_among_moved_weights_is_found(monkeypatch):
    monkeypatch.setattr(grading, "_MOST_AT_ONCE", 10)
    moved, wrong = Allowance(WEIGHTS["table"].T), WEIGHTS["table"].T.copy()
    assert grading.judge([moved], [wrong], ["y"]).verdict == "pass"
    wrong[-1, -1] = 7
    assert grading.judge([moved], [wrong], ["y"]).witness.index == (63, 299)


def test_the_range_of_large_weights_is_found_in_any_part(saved, monkeypatch):
    monkeypatch.setattr(ranges, "SLAB", 2**10)
    table = WEIGHTS["table"].copy()
    table[[3, 290], 5], table[100] = (7e4, 9e4), 1e-9
    report = dtypecheck.check(saved(tensors={**WEIGHTS, "table": table}), ["jit"], as_if=["float16"])
    found = [(note.kind, note.size) for note in report.ranges if note.tensor == "table"]
    assert found == [("overflows", 9e4), ("vanishes", pytest.approx(1e-9))]


# It loads only from a file, and in the whole graph it takes Tanh for Sinh.
FROM_FILES = """
import onnx
from dtypecheck_reference import interpreter

prepare = interpreter.prepare

def prepare_file(path, device):
    model = onnx.load(path)
    if len(model.graph.node) == 15:
        model.graph.node[3].op_type = "Sinh"
    return interpreter.prepare(model)
"""


def test_a_departure_is_traced_through_copies_that_are_loaded_from_files(saved, tmp_path):
    (backend := tmp_path / "backend.py").write_text(FROM_FILES, encoding="utf-8")
    tail = "t0 = Tanh(p) " + "".join(f"t{n + 1} = Neg(t{n}) " for n in range(10)) + "y = Neg(t10)"
    report = dtypecheck.check(saved(RESHAPED.replace("y = Tanh(p)", tail)), [str(backend)])
    (graph,) = (result for result in report.results if result.id == "graph")
    assert (graph.verdict, graph.nodes) == ("wrong-value", ("t0",))
