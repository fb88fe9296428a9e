"""Finds the features of this CPU by which runtimes choose their kernels."""

from __future__ import annotations

import importlib

# numpy's names. Its releases list different sets, so only these are asked for.
_FEATURES = (
    "SSE41 SSE42 AVX F16C FMA3 AVX2 AVX512F AVX512BW AVX512DQ AVX512VL AVX512VNNI AVX512FP16 "
    "ASIMD ASIMDHP ASIMDDP ASIMDFHM SVE"
)


def cpu_features() -> list[str]:
    """numpy asks the CPU itself, so this is right under an emulator too, where /proc/cpuinfo is not."""
    for package in ("_core", "core"):
        try:
            found = importlib.import_module(f"numpy.{package}._multiarray_umath").__cpu_features__
        except (ImportError, AttributeError):
            continue
        return [name.lower() for name in _FEATURES.split() if found.get(name)]
    return []
