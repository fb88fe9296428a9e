"""A six-operator element-wise chain with a Cast, on 4M elements. Target: 1.5 times as fast as onnxruntime."""

import numpy as np
import onnx.parser
from jit_timing import interleaved, session, thread_count

from dtypecheck_reference import jit

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
chain (float[N] x, float[N] y) => (float16[N] z) <float two = {2}> {
    product = Mul(x, y)
    sum = Add(product, x)
    positive = Relu(sum)
    root = Sqrt(positive)
    half = Div(root, two)
    z = Cast<to = 10>(half)
}
"""

threads = thread_count(__doc__)
model = onnx.parser.parse_model(MODEL)
feeds = dict(zip("xy", np.random.default_rng(0).standard_normal((2, 1 << 22), np.float32), strict=True))
ours, theirs = jit.prepare(model, threads=threads), session(model, threads)
np.testing.assert_array_equal(ours.run(feeds)[0], theirs.run(None, feeds)[0])
a, b = interleaved(lambda: ours.run(feeds), lambda: theirs.run(None, feeds), 30, threads)
print(f"chain: JIT {a * 1e3:.2f} ms, onnxruntime {b * 1e3:.2f} ms: {b / a:.2f} times as fast (target: 1.5)")
