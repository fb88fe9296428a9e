"""Every platform and numpy version asks the same questions: a sample of the catalog is rebuilt.

`tox -e catalog` rebuilds all of it.
"""

from dtypecheck_generators import Selection, build_case
from dtypecheck_generators.catalog import files
from dtypecheck_generators.curation.choosing import generated_subjects
from dtypecheck_generators.curation.verifying import problem_of


def sample(one_in):
    shard = Selection(shard=(1, one_in))
    return [row for subject in files.subjects() for row in files.rows_in(subject) if shard.admits(row.entry)]


def test_cases_have_the_bytes_and_answers_of_their_rows():
    rows = sample(200)
    assert len(rows) > 1000
    assert {row.id: problem for row in rows if (problem := problem_of(row))} == {}


def test_every_operator_with_a_recipe_and_every_pattern_has_rows():
    assert generated_subjects().keys() == files.subjects().keys()


def test_the_seed_changes_the_inputs_and_nothing_else():
    first, second = (build_case("Add-14/T=float32/ordinary", seed) for seed in (0, 1))
    assert first.model_bytes == second.model_bytes
    assert first.digest != second.digest
