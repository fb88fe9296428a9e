"""Notes which way each `if` in onnxslim's patterns goes. Its guards have no one form, so all count."""

import ast
from collections.abc import Iterator

import onnx
from probing import mark_on_import, operators_needed, serve

_PATTERNS = ("onnxslim.core.pattern.fusion.", "onnxslim.core.pattern.elimination.")


def branches(node: ast.AST) -> Iterator[tuple[str, list[ast.stmt]]]:
    if isinstance(node, ast.If):
        test = ast.unparse(node.test)[:110]
        yield f"true: {test}", node.body
        yield f"false: {test}", node.orelse


def main() -> None:
    places = mark_on_import(_PATTERNS, "branch", branches)
    import onnxslim
    from onnxslim.core.pattern.registry import DEFAULT_FUSION_PATTERNS

    owners = [
        (type(matcher), sorted({node.op for node in matcher.pattern.nodes} - {"input", "output"}))
        for matchers in DEFAULT_FUSION_PATTERNS.values()
        for matcher in matchers
    ]
    parts = {part: needs for part, place in places.items() if (needs := operators_needed(place, owners))}
    serve(parts, lambda model: onnxslim.slim(onnx.load_from_string(model)))


if __name__ == "__main__":
    main()
