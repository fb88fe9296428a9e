"""Notes which of onnxscript's default rules apply, and which of their guards, the calls of `fail`, refuse."""

import ast
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import onnx
from probing import mark_on_import, operators_needed, reached, serve


def guards(node: ast.AST) -> Iterator[tuple[str, list[ast.stmt]]]:
    for block in (getattr(node, field, None) for field in ("body", "orelse")):
        last = block[-1] if isinstance(block, list) and block else None
        call = last.value if isinstance(last, ast.Return) else None
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "fail":
            yield ast.unparse(call.args[0])[:90], block


def noting(part: str, try_rewrite: Any, *arguments: Any, **keywords: Any) -> Any:
    if (replacement := try_rewrite(*arguments, **keywords)) is not None:
        reached.add(part)
    return replacement


def main() -> None:
    places = mark_on_import(("onnxscript.rewriter.rules.common.",), "guard", guards)
    from onnxscript import optimizer, rewriter

    modules = [module for name, module in sys.modules.items() if name.startswith("onnxscript.rewriter.rules")]
    names = {id(value): name for module in modules for name, value in vars(module).items()}
    owners, rules = [], {}
    for number, rule in enumerate(rewriter._DEFAULT_REWRITE_RULES):
        ops = sorted({node.op_type for node in rule._target_pattern})
        check = rule._condition_function
        owners.append((type(check.__self__) if hasattr(check, "__self__") else check, ops))
        rules[part := f"rule {number} {names.get(id(rule), '+'.join(ops))}"] = [ops]
        rule.try_rewrite = partial(noting, part, rule.try_rewrite)
    parts = {part: needs for part, place in places.items() if (needs := operators_needed(place, owners))}
    serve(parts | rules, lambda model: optimizer.optimize(onnx.load_from_string(model)))


if __name__ == "__main__":
    main()
