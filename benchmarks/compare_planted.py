"""Plants one change at random in a model, and counts how often `compare` names it first.

python benchmarks/compare_planted.py FOLDER [--count N] [--seed N] [--renamed] [FIRST[:SECOND]]...

The change goes into the second model, which by default is a copy of the first. It counts only if it moves an
output past the tolerance, and to twice the error that the second model had. With --renamed, the second model
shares no name of a node or an inner tensor with the first.
"""

import argparse
import tempfile
from collections import Counter
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sample_models import path_of

import dtypecheck
from dtypecheck.models.loading.inputs import data_sets
from dtypecheck.models.structure.foreign import load_any_model
from dtypecheck_reference.graphs.constants import stored_tensors
from dtypecheck_reference.graphs.names import names_in, rename

OTHER_OPERATORS = {
    "Add": ["Sub", "Max"],
    "Sub": ["Add"],
    "Mul": ["Add", "Div"],
    "Div": ["Mul"],
    "Relu": ["LeakyRelu", "Identity", "Abs", "Softplus"],
    "Erf": ["Tanh"],
    "Tanh": ["Erf", "Sigmoid"],
    "Sqrt": ["Identity"],
    "Softmax": ["LogSoftmax", "Hardmax"],
    "ReduceMean": ["ReduceSum", "ReduceMax"],
    "MaxPool": ["AveragePool"],
    "GlobalAveragePool": ["GlobalMaxPool"],
}


class Planter:
    """Each method changes a node, and returns the nodes that may be named for it, or None if it cannot."""

    def __init__(self, model, random):
        self.graph, self.random = model.graph, random
        self.constants = dict(stored_tensors(model.graph))

    def store(self, array):
        self.graph.initializer.append(
            numpy_helper.from_array(array, name := f"c{len(self.graph.initializer)}_")
        )
        return name

    def weight(self, node, dtype):
        places = [n for n, name in enumerate(node.input) if name in self.constants]
        places = [n for n in places if numpy_helper.to_array(self.constants[node.input[n]]).dtype.kind == "f"]
        if not places or node.op_type in ("Identity", "QuantizeLinear", "DequantizeLinear"):
            return None
        place = self.random.choice(places)
        old = numpy_helper.to_array(self.constants[node.input[place]])
        new, size = old.astype(np.float64), 10 ** self.random.uniform(-2.5, 0)
        match self.random.integers(4) if old.size > 1 else 0:
            case 0:
                new = new * (1 + size)
            case 1:
                new += self.random.normal(0, size * new.std(), new.shape)
            case 2:
                new[self.random.integers(len(new))] = 0
            case 3:
                new = np.roll(new, 1, -1)
        node.input[place] = self.store(np.asarray(new, old.dtype))
        return [node]

    def operator(self, node, dtype):
        if node.op_type not in OTHER_OPERATORS:
            return None
        node.op_type = str(self.random.choice(OTHER_OPERATORS[node.op_type]))
        return [node]

    def setting(self, node, dtype):
        attributes = {one.name: one for one in node.attribute}
        if node.op_type == "Softmax" and "axis" in attributes:
            attributes["axis"].i = 2
        elif "pads" in attributes and attributes["pads"].ints[0]:
            attributes["pads"].ints[0] -= 1
            attributes["pads"].ints[2] += 1
        elif node.op_type in ("Sub", "Div"):
            node.input.reverse()
        else:
            return None
        return [node]

    def insertion(self, node, dtype):
        """Puts a narrow type, a bad range or a factor after the node."""
        result, inner = node.output[0], f"{node.output[0]}_before"
        node.output[0], size = inner, 10 ** self.random.uniform(-3, 0)
        code, wide = int(self.random.choice([10, 16])), helper.np_dtype_to_tensor_dtype(dtype)
        match self.random.integers(4 if dtype == np.float32 else 2):
            case 0:
                steps = [("Mul", [self.store(np.array(1 + size, dtype))], {})]
            case 1:
                steps = [("Min", [self.store(np.array(4 * size, dtype))], {})]
            case 2:
                steps = [("Cast", [], {"to": code}), ("Cast", [], {"to": wide})]
            case 3:
                names = [self.store(np.array(size / 4, dtype)), self.store(np.array(0, np.int8))]
                steps = [("QuantizeLinear", names, {}), ("DequantizeLinear", names, {})]
        tensors, position = (
            [inner, *[f"{inner}_narrow"][: len(steps) - 1], result],
            [*self.graph.node].index(node),
        )
        for n, (op, operands, attributes) in enumerate(steps):
            new = helper.make_node(op, [tensors[n], *operands], [tensors[n + 1]], f"planted{n}", **attributes)
            self.graph.node.insert(position + 1 + n, new)
        return self.graph.node[position + 1 : position + 1 + len(steps)]


def planted(model, dtypes, random, renamed):
    """Returns a changed copy, the kind of change, and the names of the changed nodes."""
    model = deepcopy(model)
    planter, kind = (
        Planter(model, random),
        random.choice(["weight", "weight", "operator", "setting", "insertion"]),
    )
    nodes = [node for node in model.graph.node if node.output[0] in dtypes and node.op_type != "Constant"]
    changes = (
        getattr(planter, kind)(nodes[n], dtypes[nodes[n].output[0]]) for n in random.permutation(len(nodes))
    )
    if not (changed := next(filter(None, changes), None)):
        return planted(model, dtypes, random, renamed)
    if renamed:
        ports = {port.name for port in (*model.graph.input, *model.graph.output)}
        rename(
            model.graph, {name: f"v{n}" for n, name in enumerate(names_in(model.graph)) if name not in ports}
        )
        for number, node in enumerate(model.graph.node):
            node.name = f"n{number}"
    return model, f"{kind} of {changed[0].op_type}", {node.name or node.output[0] for node in changed}


def output_of(model, feeds):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]
    except Exception:
        return None


class Subject:
    def __init__(self, pair, folder):
        self.paths = [path_of(name, folder) for name in pair.split(":")]
        first, self.model = onnx.load(self.paths[0]), onnx.load(self.paths[-1])
        self.feeds = next(data_sets(load_any_model(first), [], {}, {}, 0)).inputs
        self.wanted = output_of(first, self.feeds)
        report = dtypecheck.compare(self.paths[0], self.paths[-1], verify=False)
        self.least = max(report.tolerance, 2 * self.error(self.model))
        self.dtypes = {x.tensor: np.dtype(x.dtype) for x in report.nodes if x.dtype.startswith("float")}

    def error(self, model):
        got = output_of(model, self.feeds)
        if got is None or got.shape != self.wanted.shape:
            return 0.0
        return float(
            np.nan_to_num(np.linalg.norm(got - self.wanted) / np.linalg.norm(self.wanted), nan=np.inf)
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("pairs", nargs="*", default=["minilm", "resnet", "flan-t5"])
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--renamed", action="store_true")
    options = parser.parse_intermixed_args()
    random, tally = np.random.default_rng(options.seed), Counter()
    subjects = {pair: Subject(pair, options.folder) for pair in options.pairs}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "planted.onnx")
        while tally.total() < options.count:
            subject = subjects[pair := options.pairs[tally.total() % len(options.pairs)]]
            model, change, names = planted(subject.model, subject.dtypes, random, options.renamed)
            if (error := subject.error(model)) <= subject.least:
                continue
            onnx.save(model, path)
            report = dtypecheck.compare(subject.paths[0], path)
            if error <= report.tolerance:  # The change has brought a coarser type, with a wider tolerance.
                continue
            first = report.suspects[0] if report.suspects and not report.agrees else None
            tally[is_hit := bool(first and first.node in names)] += 1
            found = f"{first.op} {first.kind}" + ("" if is_hit else f" {first.node}") if first else "nothing"
            print("hit " if is_hit else f"MISS {names}", pair, f"{change}, {error:.2g}: {found}", flush=True)
    print(f"{tally[True]} of {tally.total()} changes are the first suspect")


if __name__ == "__main__":
    main()
