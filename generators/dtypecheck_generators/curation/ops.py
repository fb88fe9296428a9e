"""Decides which combinations of types get how much of an operator's recipe."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from dtypecheck_reference.signatures import Signature

from ..cases import Depth
from ..catalog.ids import variant_of
from ..catalog.selection import Opset
from ..recipes.forms import RECIPES, Form, Op, Treatment
from ..suites.combinations import combinations, leading_combinations, signatures_of
from ..suites.ops import form_plans
from . import smoke
from .candidates import Candidate, Stem
from .loose import loose_variants
from .redundant import with_redundant_at_full


def unvaried(signature: Signature, opset: Opset) -> Iterator[Candidate]:
    leaders, minor = leading_combinations(signature), RECIPES.find(signature).minor
    repeats = _repeats(signature) if opset is None else set()
    at_smoke = smoke.chosen_types(signature, opset)
    for types, op in combinations(signature).items():
        treatment = Treatment.SMALL if types in repeats else Treatment.FULL if types in leaders else minor
        found = candidates_of(op, treatment, leaders.index(types) if types in leaders else None)
        found = (
            list(with_redundant_at_full(found, op, types))
            if opset is None and not signature.definition
            else found
        )
        yield from smoke.with_one_chosen(found, among=2) if types in at_smoke else found


def only_adds_types(signature: Signature) -> bool:
    """Tells whether the version means the same as the one before it in the default selection."""
    before = _version_before(signature)
    return before is not None and meaning_of(before) == meaning_of(signature)


def _repeats(signature: Signature) -> set[str]:
    """Returns the combinations that the version before had too, if this one only adds types."""
    before = _version_before(signature)
    return set(combinations(before)) if before and only_adds_types(signature) else set()


def _version_before(signature: Signature) -> Signature | None:
    earlier = [other for other in signatures_of(signature.op, None) if other.version < signature.version]
    return earlier[-1] if earlier else None


def meaning_of(signature: Signature) -> object:
    """Returns all that the schema says, except for the types."""
    schema = signature.schema
    attributes = {name: attribute.description for name, attribute in schema.attributes.items()}
    return schema.doc, attributes, signature.inputs, signature.outputs


@lru_cache(maxsize=4096)
def candidates_of(op: Op, treatment: Treatment, type_rank: int | None) -> list[Candidate]:
    """`type_rank` is None for a combination that does not lead."""
    found, forms, loose = [], set[Form](), loose_variants(op)
    for form, plan in form_plans(op, treatment, is_common=type_rank in (0, 1)):
        is_stem = type_rank is not None and treatment is Treatment.FULL and form not in forms
        stem = Stem(not forms, type_rank or 0) if is_stem else None
        forms.add(form)
        is_loose = variant_of(plan.entry.id) in loose
        found.append(Candidate(plan, Depth.FULL) if is_loose else Candidate(plan, form.depth, stem))
    return found
