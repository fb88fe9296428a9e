"""A backend that notes the process of each of its workers in the working folder."""

import os
from pathlib import Path
from types import SimpleNamespace

from dtypecheck_reference import interpreter

Path("workers").mkdir(exist_ok=True)
Path("workers", str(os.getpid())).touch()
_models = []


def prepare(model, device="CPU", fault=""):
    _models.append(model)
    gathers = [node for node in model.graph.node if node.op_type == "Gather"]
    if fault == "gather-aborts" and gathers:
        os.abort()
    if fault == "axis-aborts" and any(node.attribute for node in gathers):
        os.abort()
    sound = interpreter.prepare(model)
    is_wrong = fault == "doubles" or (fault == "doubles-later" and len(_models) > 1)
    return SimpleNamespace(run=lambda inputs: [y + y if is_wrong else y for y in sound.run(inputs)])
