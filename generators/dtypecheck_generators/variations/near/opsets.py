"""Moves the same nodes to another opset, where optimisers read their settings from another place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

from dtypecheck_reference.errors import Unsupported
from dtypecheck_reference.signatures import Signature, operator_versions, signature_of

from .views import Change, NodeSite, ShapeView, require

_WEIGHTS = {10: 0.2, 11: 0.4, 18: 0.5, 21: 0.3, 23: 0.15}
_RENAMED = {("Pad", "constant_value"): "value"}
_NEGATIVE_AXES_SINCE = 11


def opset_changes(view: ShapeView) -> Iterator[Change]:
    if len(view.sites) < 2:  # The ops suite has every version.
        return
    now = [site.signature for site in view.sites]
    seen: list[list[Signature]] = []
    for opset, weight in _WEIGHTS.items():
        try:
            then = [signature_of(site.op, opset) for site in view.sites]
        except Unsupported:
            continue
        if then != now:
            is_rewritten = list(map(_keys, now)) != list(map(_keys, then))
            factor = 0 if then in seen else 2 if is_rewritten else 0.5
            yield Change(f"opset-{opset}", partial(move, opset), weight * factor, opset)
            seen.append(then)


def _keys(signature: Signature) -> list[str]:
    return [*sorted(signature.attribute_types), *(formal.name for formal in signature.inputs)]


def opset_with(site: NodeSite, keys: Iterable[str]) -> int | None:
    """Returns the first opset, from the model's own on, in which the node has all of these settings."""
    own = site.view.editor.opset
    opsets = [own, *(version for version in operator_versions()[site.op] if version > own)]
    return next((opset for opset in opsets if set(keys) <= set(_keys(signature_of(site.op, opset)))), None)


def move(opset: int, view: ShapeView) -> None:
    """Rewrites the nodes for the opset.

    The result need not mean the same, since the interpreter judges it.
    """
    moving = []
    if opset == view.editor.opset:
        return
    for site in view.sites:
        then = signature_of(site.op, opset)
        given = [site.signature.input(n).name for n in range(len(site.node.input)) if site.has(n)]
        keys = [key for key in given if _RENAMED.get((site.op, key), key) in then.attribute_types]
        keys += [one.name for one in site.node.attribute if one.name not in then.attribute_types]
        if opset < _NEGATIVE_AXES_SINCE:
            _count_from_front(site)
        moving.append({key: site.get(key) for key in keys})
    for site, settings in zip(view.sites, moving, strict=True):
        site.put(**dict.fromkeys(settings))
    view.editor.set_opset(opset)
    for site, settings in zip(view.sites, moving, strict=True):
        if site.op == "Split" and opset >= 18 and not site.has(1) and "split" not in settings:
            settings["num_outputs"] = len(site.node.output)
        require(all(value != [] for value in settings.values()))
        site.put(**{_RENAMED.get((site.op, key), key): value for key, value in settings.items()})
    for site in view.sites:
        site.fitted, site.is_edited = site.shapes, False


def _count_from_front(site: NodeSite) -> None:
    # Opset 11 brought these, or changed more of them than how their axes count.
    require(site.op not in ("Resize", "GatherElements", "ScatterElements", "OneHot"))
    if site.op == "Gather":
        require(not site.is_computed("indices"))
        indices = site.view.value(site.node.input[1])
        require(site.node.input[1] not in site.view.editor.feeds and (indices >= 0).all())
    if site.get("axis", 0) < 0:
        site.put(axis=site.get("axis") + site.rank)
    if axes := site.get("axes"):
        rank = site.rank + len(axes) if site.op == "Unsqueeze" else site.rank
        axes = [axis % rank for axis in axes]
        site.put(axes=axes if site.op == "Slice" else sorted(axes))
