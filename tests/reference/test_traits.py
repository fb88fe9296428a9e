import pytest

from dtypecheck_reference.interpreter.traits import family_of


@pytest.mark.parametrize(
    ("op", "family"),
    [("Add", "arithmetic"), ("Scaler", "features"), ("Adam", "optimizers"), ("NoSuchOp", "NoSuchOp")],
)
def test_an_operator_knows_its_family(op, family):
    assert family_of(op) == family
