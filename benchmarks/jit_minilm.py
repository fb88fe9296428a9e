"""MiniLM at batch 4 by 128 tokens, warm. Target: 3 times onnxruntime's time, within 1e-4 of its result."""

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from jit_timing import interleaved, session, thread_count

from dtypecheck_reference import jit

threads = thread_count(__doc__)
model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
tokens = np.random.default_rng(0).integers(1000, 30000, (4, 128), np.int64)
feeds = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
ours, theirs = jit.prepare(model, threads=threads), session(model, threads)
distance = np.abs(ours.run(feeds)[0] - theirs.run(None, feeds)[0]).max()
a, b = interleaved(lambda: ours.run(feeds), lambda: theirs.run(None, feeds), 10, threads)
print(f"MiniLM: JIT {a * 1e3:.0f} ms, onnxruntime {b * 1e3:.0f} ms: {a / b:.2f} times its time (target: 3)")
print(f"largest difference: {distance:.1e} (target: 1e-4)")
