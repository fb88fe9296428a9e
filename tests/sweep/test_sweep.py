import json
from xml.etree import ElementTree

import numpy as np
import pytest

from dtypecheck import cli
from dtypecheck.backends.outcomes import Outcome, Status
from dtypecheck.judging.outputs.elements import Grade
from dtypecheck.judging.verdicts import Verdict
from dtypecheck.sweep import running
from dtypecheck.sweep.space import space_of
from dtypecheck.sweep.summary import summary_lines

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ONE = 0x3F800000


class Formula:
    """Stands in for a backend, its session and its description, without a worker."""

    spec, version = "formula", "1"

    def __init__(self, function):
        self.function, self.info = function, self

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def load(self, model):
        return self

    def run(self, feeds):
        result = self.function(*feeds.values())
        return result if isinstance(result, Outcome) else Outcome(Status.RAN, outputs=(result,))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(running, "CHUNK", 5_000)


def swept(space, function, numbers=None, **options):
    return running.run_sweep(space, Formula(function), numbers or range(space.size), **options)


def nudged(values, ulps):
    return (values.view(np.int32) + np.asarray(ulps, np.int32)).view(np.float32)


def test_every_pair_is_tried_once_over_the_shards():
    space, seen = space_of("Add", "int8"), []

    def add(x, y):
        seen.extend(zip(x.tolist(), y.tolist(), strict=True))
        return x + y

    verdicts = {swept(space, add, running.shard_of(space, (part, 3))).verdict for part in (1, 2, 3)}
    assert verdicts == {Verdict.PASS}
    assert sorted(seen) == [(x, y) for x in range(-128, 128) for y in range(-128, 128)]


@pytest.mark.parametrize("use_jit", [True, False])
def test_a_single_wrong_input_is_found(use_jit):
    def root(x):
        return nudged(np.sqrt(x), np.where(x.view(np.uint32) == ONE + 34_567, 50_000, 0))

    sweep = swept(space_of("Sqrt", "float32"), root, range(ONE, ONE + 45_000), use_jit=use_jit)
    assert sweep.verdict is Verdict.WRONG_VALUE
    assert sweep.bins.ranges() == [(Grade.WRONG, ONE + 34_567, ONE + 34_567, 1)]
    assert (sweep.bins.worst_error, sweep.bins.worst_input) == (50_000, ONE + 34_567)
    assert sweep.bins.interpreted == (1 if use_jit else 45_000)


def test_the_screen_clears_only_what_the_interpreter_would():
    def root(x):
        return nudged(np.sqrt(x), x.view(np.int32) % 9 - 4)

    space, numbers = space_of("Sqrt", "float32"), range(ONE + 100, ONE + 20_000)
    screened, plain = (swept(space, root, numbers, use_jit=use_jit).bins for use_jit in (True, False))
    np.testing.assert_array_equal(screened.counts, plain.counts)
    assert screened.count(Grade.IMPRECISE) > 0 and screened.interpreted < plain.interpreted
    assert screened.worst_error == plain.worst_error == 4


def test_failing_ranges_have_exact_ends_on_both_sides_of_zero():
    def flushing(x):
        return np.where(np.abs(x) < 2.0**-14, np.copysign(np.float16(0), x), x).astype(np.float32)

    sweep = swept(space_of("Cast", "float16", ["to=float32"]), flushing)
    assert sweep.bins.ranges() == [(Grade.WRONG, 1, 1023, 1023), (Grade.WRONG, 0x8001, 0x83FF, 1023)]
    assert "  x from 5.9604645e-08 to 6.097555e-05: all 1,023" in list(summary_lines(sweep))


def test_raising_is_excused_only_where_the_spec_is_silent():
    def divide(x, y):
        return Outcome(Status.RAISED, message="zero") if (y == 0).any() else x // y

    space = space_of("Div", "uint8")
    sweep = swept(space, divide)
    assert (sweep.verdict, sweep.bins.count(Grade.UNSPECIFIED)) == (Verdict.UNSPECIFIED, 256)
    assert swept(space, lambda x, y: Outcome(Status.RAISED)).verdict is Verdict.ERROR


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (lambda x: x.astype(np.float32), Verdict.WRONG_DTYPE),
        (lambda x: x[1:], Verdict.WRONG_SHAPE),
        (lambda x: Outcome(Status.DECLINED, "load"), Verdict.UNSUPPORTED),
        (lambda x: Outcome(Status.CRASHED), Verdict.CRASH),
    ],
)
def test_a_backend_that_gives_no_result_stops_the_sweep(function, verdict):
    sweep = swept(space_of("Relu", "float16"), function)
    assert (sweep.verdict, sweep.bins.tried.sum()) == (verdict, 0)


def test_the_command_reports_and_draws(tmp_path, capsys):
    backend, report, plot = tmp_path / "a&b.py", tmp_path / "sweep.json", tmp_path / "sweep.svg"
    source = "class Model:\n    def run(self, inputs): return [inputs[0].clip(0, 6)]\n"
    backend.write_text(source + "def prepare(model, device): return Model()\n", encoding="utf-8")
    arguments = ["sweep", "Relu", "--dtype", "int8", "-b", str(backend)]
    assert cli.main([*arguments, "--json", str(report), "--plot", str(plot)]) == 1
    assert "Worst error: 121 ULP, at x = 127" in capsys.readouterr().out
    (found,) = json.loads(report.read_text(encoding="utf-8"))["ranges"]
    assert (found["verdict"], found["first"]["x"], found["last"]["x"]) == ("wrong-value", "7", "127")
    assert len(ElementTree.parse(plot).findall("{*}rect/{*}title")) == 121


@pytest.mark.parametrize(
    "arguments",
    ["Sqrtt", "Softmax", "Where", "Add", "Sqrt --dtype float64", "Sqrt --dtype int8", "Cast",
     "Sqrt --attribute alpha=1", "Cast --to int8 --attribute saturate=x", "Sqrt --attribute alpha",
     "Cast --to string", "Relu --dtype int8 --shard 1/999"],
)  # fmt: skip
def test_bad_usage_gives_one_sentence(arguments, capsys):
    assert cli.main(["sweep", *arguments.split()]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
