"""Compiles LLVM text, and keeps the results in bounded memory."""

from __future__ import annotations

import ctypes
import hashlib
import threading
from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from . import libm
from .code_cache import CodeCache

# MCJIT never gives back a removed kernel's memory, so whole engines are discarded.
KERNELS_PER_GENERATION = 1000
ENTRY = "@kernel("

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
_LOCK = threading.Lock()


class Target(NamedTuple):
    optimised: bool
    cpu: str


class Kernel(NamedTuple):
    """`call(arguments, start, stop)` runs part of the outermost loop, and gives 0 unless a check failed."""

    call: Callable[[bytes | int, int, int], int]
    address: int
    owner: object  # keeps the code alive


def compiled(
    text: str, routines: Mapping[str, str], target: Target, code_cache: CodeCache | None = None
) -> Kernel:
    """`routines` holds the modules that define what `text` only declares, by name."""
    with _LOCK:
        generations = _GENERATIONS.setdefault(target, [])
        for generation in generations:
            if text in generation.kernels:
                return generation.kernels[text]
        if not generations or len(generations[0].kernels) >= KERNELS_PER_GENERATION:
            generations[:] = [_Generation(target), *generations[:1]]
        return generations[0].add(text, routines, code_cache)


@cache
def host_features() -> str:
    _initialise()
    try:
        return llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot tell on every system
        return ""


class _Generation:
    def __init__(self, target: Target) -> None:
        self.kernels: dict[str, Kernel] = {}
        self._routines: set[str] = set()
        self._optimised = target.optimised
        self._machine = _machine(target)
        self._origin = ascii(
            (llvmlite.__version__, _triple(), target, llvm.get_host_cpu_name(), host_features())
        )
        self._layout = str(self._machine.target_data)
        # Types and constants are interned in the context, so it has to go with the engine.
        self._context = llvm.create_context()
        self._engine = llvm.create_mcjit_compiler(self._parse(""), self._machine)
        self._code = _Code(self._engine, self._context)

    def add(self, text: str, routines: Mapping[str, str], code_cache: CodeCache | None) -> Kernel:
        for name in routines.keys() - self._routines:
            self._load(routines[name], False, code_cache)
            self._routines.add(name)
        name = f"kernel_{self._digest(text)}"
        self._load(text.replace(ENTRY, f"@{name}("), self._optimised, code_cache)
        self._engine.finalize_object()
        address = self._engine.get_function_address(name)
        self.kernels[text] = Kernel(_SIGNATURE(address), address, self._code)
        return self.kernels[text]

    def _load(self, text: str, with_passes: bool, code_cache: CodeCache | None) -> None:
        name = self._digest(text)
        if (code := code_cache.read(name) if code_cache else None) is None:
            with self._parse(text) as module:
                if with_passes:
                    tuning = llvm.create_pipeline_tuning_options()
                    _passes().run(module, llvm.create_pass_builder(self._machine, tuning))
                code = self._machine.emit_object(module)
            if code_cache:
                code_cache.write(name, code)
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))

    def _digest(self, text: str) -> str:
        return hashlib.blake2b((self._origin + text).encode(), digest_size=16).hexdigest()

    def _parse(self, text: str) -> llvm.ModuleRef:
        header = f'target datalayout = "{self._layout}"\ntarget triple = "{_triple()}"\n'
        return llvm.parse_assembly(header + text, self._context)


class _Code:
    """Frees an engine before the context that its modules live in."""

    def __init__(self, engine: llvm.ExecutionEngine, context: llvm.ContextRef) -> None:
        self._engine, self._context = engine, context

    def __del__(self) -> None:
        self._engine.close()


_GENERATIONS: dict[Target, list[_Generation]] = {}


@cache
def _initialise() -> None:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    libm.bind()


@cache
def _passes() -> llvm.ModulePassManager:
    """Few are needed, as the emitter hoists and vectorises.

    They are made once, as llvmlite never frees a pass manager.
    """
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    return passes


@cache
def _triple() -> str:
    triple = llvm.get_process_triple()
    return f"{triple}-elf" if "windows" in triple else triple  # MCJIT loads ELF more reliably than COFF


def _machine(target: Target) -> llvm.TargetMachine:
    _initialise()
    host = target.cpu == "host"
    return llvm.Target.from_triple(_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name() if host else "",
        features=host_features() if host else "",
        opt=2 if target.optimised else 0,
        jit=True,
    )
