"""These tests run `check` on classical models, where the text and the converters differ."""

HEADER = '<ir_version: 9, opset_import: ["": 17, "ai.onnx.ml": 1]>'

FLIPS_LABELS = """
from types import SimpleNamespace
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    sound = interpreter.prepare(model)
    def run(inputs):
        return [y * 0 if y.dtype.kind == "i" else y for y in sound.run(inputs)]
    return SimpleNamespace(run=run)
"""


def test_the_vector_of_a_dict_passes_through_the_whole_graph(save, check):
    model = save(f"""{HEADER} g (map(string, int64) x) => (float[N, M] y) {{
        v = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b", "c"]>(x)
        w = Cast<to=1>(v)
        y = Tanh(w)
    }}""")
    status, results = check(model, "-b", "onnx-reference")
    assert (status, {one["verdict"] for one in results}) == (0, {"pass"})


def test_a_label_that_its_scores_contradict_fails(save, check, tmp_path):
    model = save(f"""{HEADER} g (float[2, 1] x) => (int64[2] label, float[2, 2] p) {{
        label, p = ai.onnx.ml.TreeEnsembleClassifier<
            nodes_treeids=[0], nodes_nodeids=[0], nodes_featureids=[0], nodes_values=[0.0],
            nodes_modes=["LEAF"], nodes_truenodeids=[0], nodes_falsenodeids=[0], class_treeids=[0],
            class_nodeids=[0], class_ids=[0], class_weights=[0.875], classlabels_int64s=[0, 1]>(x)
    }}""")
    (backend := tmp_path / "flips.py").write_text(FLIPS_LABELS, encoding="utf-8")
    status, (result,) = check(model, "-b", backend)
    assert (status, "does not have the top score" in result["detail"]) == (1, True)
