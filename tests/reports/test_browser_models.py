"""The page of `check` and `compare`."""

import onnx
import onnx.parser
import pytest

from tests.reports.browsing import texts

pytestmark = pytest.mark.browser

NAME = "</title><img src=x onerror=document.title=1>"
HEADER = '<ir_version: 8, opset_import: ["": 17]> g (float[8] x) => (float[8] y) <float big = {400}>'
WIDE = "{ a = Mul(x, big) b = Mul(a, a) y = Sqrt(b) }"
NARROW = "{ a = Mul(x, big) h = Cast<to=10>(a) b = Mul(h, h) r = Sqrt(b) y = Cast<to=1>(r) }"


def saved(body, path):
    model = onnx.parser.parse_model(HEADER + body)
    next(node for node in model.graph.node if node.output[0] == "b").name = NAME
    onnx.save(model, path)
    return path


def test_the_charts_mark_the_node_that_overflows(visit, cli):
    assert cli("compare", saved(WIDE, "a.onnx"), saved(NARROW, "b.onnx"), "--html", "report.html").status == 1
    page = visit("report.html", "")
    assert page.title() == "dtypecheck compare: b.onnx"
    assert texts(page, ".suspects code")[0] == NAME
    marker, past = page.locator(".errors .marker").last, page.locator(".ranges .past").first
    circle, bar = marker.bounding_box(), past.bounding_box()
    assert bar["x"] < circle["x"] < bar["x"] + bar["width"]
    marker.click()
    assert "overflow" in texts(page, ":target")[0]
    past.click()
    assert page.is_visible(":target") and texts(page, ":target td")[:3] == [NAME, "Mul", "float16"]


def test_a_check_has_charts_for_each_backend(visit, cli):
    assert cli("check", saved(WIDE, "a.onnx"), "--html", "report.html").status == 0
    page = visit("report.html", "")
    assert (page.locator("svg.errors").count(), page.locator("svg.ranges").count()) == (2, 2)
    assert "graph    pass" in texts(page, "pre")[0]
