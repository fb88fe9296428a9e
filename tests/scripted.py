"""A backend that answers by a function, in the test's own process."""

from types import SimpleNamespace

from dtypecheck.backends import Backend
from dtypecheck.backends.requests import BackendInfo


def scripted(answer, has_optimizer=False):
    """`answer` gets the model's bytes, whether the optimiser is on, and the inputs. It gives an Outcome."""
    backend = Backend("jit")
    backend._driver = SimpleNamespace(
        info=BackendInfo("scripted", "1", "any", has_optimizer=has_optimizer),
        processes_started=0,
        answer=lambda request: answer(request.model, request.optimize, request.runs[0]),
    )
    return backend
