import pytest

from dtypecheck_reference.interpreter.traits import FACTS, family_of, has_trait, operators_with, sizing_inputs
from dtypecheck_reference.signatures import NEWEST_OPSET, short_name, signature_of
from dtypecheck_reference.traits import Trait


@pytest.mark.parametrize(
    ("op", "family"),
    [("Add", "arithmetic"), ("Scaler", "features"), ("Adam", "optimizers"), ("NoSuchOp", "NoSuchOp")],
)
def test_an_operator_knows_its_family(op, family):
    assert family_of(op) == family


def test_any_of_several_traits_will_do():
    assert has_trait("Shape", Trait.RANDOM | Trait.MEASURES)
    assert not has_trait("Shape", Trait.RANDOM)
    assert not has_trait("NoSuchOp", ~Trait.NONE)


@pytest.mark.parametrize(
    ("op", "names"),
    [
        ("Range", "start limit delta"),
        ("Pad", "pads axes"),
        ("CenterCropPad", "shape"),
        ("Col2Im", "image_shape block_shape"),
        ("HannWindow", "size"),
        ("STFT", "frame_step frame_length"),
        ("Add", ""),
    ],
)
def test_the_inputs_that_decide_extents(op, names):
    inputs = signature_of(op, NEWEST_OPSET).inputs
    assert [inputs[position].name for position in sizing_inputs(op)] == names.split()


def test_an_unknown_operator_has_no_sizing_inputs():
    assert sizing_inputs("NoSuchOp") == ()


def test_no_older_version_states_what_the_newest_would_hide():
    stating = [op for op, _, facts in FACTS if facts.traits]
    assert len(set(stating)) < len(stating), "no operator states traits in two versions"
    for op, _, facts in FACTS:
        newest = [later for name, _, later in FACTS if name == op][-1] if facts.traits else facts
        assert facts.traits in newest.traits, op
        assert set(facts.sized_by) <= set(sizing_inputs(op)), op


def test_whatever_reshapes_or_gathers_also_moves():
    assert operators_with(Trait.RESHAPES | Trait.GATHERS) <= operators_with(Trait.MOVES)


@pytest.mark.parametrize(
    ("trait", "name"),
    [
        (Trait.ALONG_AN_AXIS | Trait.LAYER_NORM, "axis"),
        (Trait.REDUCES, "keepdims"),
        (Trait.RECURRENT, "hidden_size"),
    ],
)
def test_the_schemas_bear_a_trait_out(trait, name):
    assert len(operators_with(trait)) >= 3
    for op in operators_with(trait):
        signature = signature_of(op, NEWEST_OPSET)
        assert name in signature.attribute_types or signature.input(1).name == name, op


def test_every_operator_that_is_called_attention_says_so():
    called = {short_name(op) for op, _, _ in FACTS if "Attention" in op}
    assert "QAttention" in called and called == operators_with(Trait.ATTENDS)
