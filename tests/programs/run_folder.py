"""A program for test folders: onnxruntime, or with a first argument, a way to go wrong.

python run_folder.py [FAULT] FOLDER
"""

import os
import sys
from pathlib import Path

import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

*fault, folder = sys.argv[1:]
if list(Path(folder).glob("*/output_*.pb")):
    sys.exit("The answers were given away.")
onnxruntime.set_default_logger_severity(4)
try:
    session = onnxruntime.InferenceSession(Path(folder, "model.onnx"))
except Exception as error:
    print(error)
    sys.exit(77 if "NOT_IMPLEMENTED" in str(error) else 1)
for data in sorted(Path(folder).glob("test_data_set_*")):
    inputs = map(onnx.load_tensor, data.glob("input_*.pb"))
    outputs = session.run(None, {x.name: onnx.numpy_helper.to_array(x) for x in inputs})
    for number, y in enumerate([*outputs, outputs[0]] if fault == ["extra"] else outputs):
        y = y.astype("int32").astype(y.dtype) if fault == ["narrow"] else y
        onnx.save_tensor(onnx.numpy_helper.from_array(y), data / f"actual_{number}.pb")
