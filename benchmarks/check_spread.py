"""How well the spread of a whole graph tells a fault from rounding, on real models.

`healthy` runs `check` on onnxruntime at every optimisation level and several seeds. `planted` draws faults at
random nodes, so that only the whole graph has them, and judges those that move an output by a tenth.
"""

import argparse
import json
import logging
import random
import tempfile
from collections import Counter
from pathlib import Path

from mutation.whole_graph_mutant import FAULTS
from sample_models import path_of

import dtypecheck
from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Status
from dtypecheck.models.checking.check import CheckedModel
from dtypecheck.models.checking.whole_graph import WholeGraphCheck
from dtypecheck.models.evaluating.evaluator import ModelEvaluator
from dtypecheck.models.evaluating.fed_model import FedModel
from dtypecheck.models.evaluating.sizes import with_fitting_sizes
from dtypecheck.models.spread.drift import drift_of
from dtypecheck.models.spread.evaluations import record_evaluation

MUTANT = Path(__file__).parent / "mutation" / "whole_graph_mutant.py"
LEVELS = [f"onnxruntime,optimize={level}" for level in ("off", "basic", "extended", "all")]
CONSTRAINED = ["minilm", "minilm-float16", "minilm-quantised", "resnet-qdq"]


def healthy(path, count, first):
    verdicts = Counter()
    for seed in range(first, first + count):
        report = dtypecheck.check(path, LEVELS, seed=seed)
        verdicts.update(f"{one.id} {one.verdict}" for one in report.results if one.scope == "graph")
        verdicts[f"exit {report.exit_status()}"] += 1
        for one in (one for one in report.results if one.verdict.fails()):
            print(f"  seed {seed}, {one.backend}, {one.id}: {one.detail}", flush=True)
    return verdicts


def planted(path, count, seed):
    checked, dice, verdicts = CheckedModel(path, seed=seed), random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder, ModelEvaluator(checked.model) as evaluator:
        data = with_fitting_sizes(checked.graph, checked.data_sets[0], evaluator, seed)
        fed_model, plan = FedModel(checked.model, checked.graph, data, evaluator), Path(folder, "plan.json")
        record = record_evaluation(fed_model)
        whole, content = WholeGraphCheck(fed_model, record), checked.model.SerializeToString()
        names = [name for name, summary in record.summaries.items() if summary.dtype.kind == "f"]
        with Backend(f"{MUTANT},plan={plan}", timeout=120) as backend:
            plan.write_text("{}", encoding="utf-8")
            sound = backend.execute(content, data.inputs).outputs
            while verdicts["judged"] < count:
                name, fault = dice.choice(names), dice.choice(list(FAULTS))
                facts = {"output": name, "fault": fault, "dtype": record.summaries[name].dtype.name}
                plan.write_text(json.dumps({**facts, "nodes": len(checked.graph.nodes)}), encoding="utf-8")
                outcome = backend.execute(content, data.inputs)
                drift = drift_of(sound, outcome.outputs) if outcome.status is Status.RAN else None
                if drift is None or drift.relative < 0.1:
                    continue
                part = next(whole.parts(backend))
                verdicts.update(["judged", part.result.verdict.value])
                verdicts["at the planted node"] += part.graph.start == name
                if not part.result.verdict.fails():
                    print(
                        f"  {name} {fault}, {drift.relative:.2g}: {part.result.verdict} {part.result.detail}",
                        flush=True,
                    )
    return verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("healthy", "planted"))
    parser.add_argument("--model", action="append", help="a file, or a name in sample_models.py")
    parser.add_argument("--count", type=int, help="for each model; default: 10 seeds, or 25 faults")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", help="where to keep the models")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # of onnxruntime's tools
    measure, count, names = (planted, 25, CONSTRAINED)
    if arguments.kind == "healthy":
        measure, count, names = healthy, 10, [*CONSTRAINED, "piper", "kokoro"]
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.model or names:
            found = measure(
                path_of(name, arguments.folder or folder), arguments.count or count, arguments.seed
            )
            print(f"{name}: {', '.join(f'{n} {what}' for what, n in sorted(found.items()))}", flush=True)


if __name__ == "__main__":
    main()
