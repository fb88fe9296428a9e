"""Notes which of onnxruntime's graph transformers change a model for the CPU provider, from its log."""

import os
import re
import tempfile

import onnxruntime
from probing import reached, serve

# This model only copies a float: it is there so that the log names every transformer.
_IDENTITY = bytes.fromhex(
    "08073a310a120a017812017922084964656e746974793a001201675a0b0a017812060a0408011200620b0a0179"
    "12060a040801120042040a00100d"
)


def transformers(model: bytes) -> dict[str, bool]:
    """Tells for each transformer that ran whether it changed the model."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 1, 1
    with tempfile.TemporaryFile() as log:
        errors = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        finally:
            os.dup2(errors, 2)
            os.close(errors)
        log.seek(0)
        lines = re.findall(r"GraphTransformer (\w+) modified: (\d)", log.read().decode(errors="replace"))
    return {f"transformer {name}": (name, "1") in lines for name, _ in sorted(lines)}


def optimise(model: bytes) -> None:
    reached.update(part for part, has_changed in transformers(model).items() if has_changed)


if __name__ == "__main__":
    serve({part: [[]] for part in transformers(_IDENTITY)}, optimise)
