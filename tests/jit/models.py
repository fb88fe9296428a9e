"""Small models in ONNX's text syntax, and samples of the generated cases."""

import onnx.parser

from dtypecheck_generators import Selection, build_case, select


def parsed(graph, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> model {graph}')


def sampled_cases(ops, one_in):
    selection = Selection(ops=ops, suites=("ops",), opset=21, shard=(1, one_in))
    return [build_case(entry.id) for entry in select(selection)]
