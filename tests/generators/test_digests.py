"""Every platform and numpy version asks the same questions: these cases' bytes are pinned.

If a recipe changes on purpose, `python -m tests.generators.test_digests` rewrites the file.
"""

from pathlib import Path

from dtypecheck_generators import Selection, build_case, select

PINNED = Path(__file__).with_name("digests.txt")


def test_cases_have_their_pinned_bytes():
    pinned = dict(line.split() for line in PINNED.read_text(encoding="utf-8").splitlines())
    assert len(pinned) > 400
    assert {case_id: build_case(case_id).digest for case_id in pinned} == pinned


def test_the_seed_changes_the_inputs_and_nothing_else():
    first, second = (build_case("Add-14/T=float32/ordinary", seed) for seed in (0, 1))
    assert first.model_bytes == second.model_bytes
    assert first.digest != second.digest


if __name__ == "__main__":
    ids = [entry.id for entry in select(Selection(shard=(1, 150)))]
    PINNED.write_text("".join(f"{one} {build_case(one).digest}\n" for one in ids), "utf-8", newline="\n")
