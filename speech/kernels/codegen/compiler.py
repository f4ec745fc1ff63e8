"""Compiling every kernel for one target, into code that needs neither LLVM nor a linker to run."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding, ir

from speechqueue.speech.errors import ModelError
from speechqueue.speech.kernels.call import MAX_ADDENDS
from speechqueue.speech.kernels.codegen import convolution
from speechqueue.speech.kernels.codegen.activations import ACTIVATIONS
from speechqueue.speech.kernels.codegen.builder import Kernel
from speechqueue.speech.kernels.targets import TARGETS, Target
from speechqueue.speech.kernels.tiles import TILES

_ALIGNMENT_BYTES = 64


def write_library(target: str, folder: str) -> None:
    """Write `code`, which is the kernels and their constants, and `offsets.json`."""
    machine, module, constants = optimised_module(TARGETS[target])
    parts = {"constants": np.array(constants, np.float32).tobytes()}
    for section in binding.ObjectFileRef.from_data(machine.emit_object(module)).sections():
        name = (section.name() or b"").decode()
        if name.startswith(".rel"):
            raise ModelError(f"this llvmlite compiles the kernels to need a linker, for {name}")
        if name.startswith(".text."):
            parts[name.removeprefix(".text.")] = section.data()
    code, offsets = b"", {}
    for name, part in parts.items():
        offsets[name] = len(code)
        code += part + bytes(-len(part) % _ALIGNMENT_BYTES)
    Path(folder, "code").write_bytes(code)
    Path(folder, "offsets.json").write_text(json.dumps(offsets))


def optimised_module(target: Target) -> tuple[Any, Any, list[float]]:
    """Return LLVM's machine, a module of all the kernels for it, and their table of constants."""
    written, constants = ir.Module(), list[float]()
    for name, write in _kernels(target):
        kernel = Kernel(written, name, target, constants)
        write(kernel)
        kernel.builder.ret_void()
    return *optimise(written, target), constants


def optimise(written: Any, target: Target) -> tuple[Any, Any]:
    """Return LLVM's machine for the target, and the module as it would compile it."""
    written.triple = target.triple
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, reloc="pic", codemodel="small"
    )
    module = binding.parse_assembly(str(written))
    module.verify()
    options = binding.PipelineTuningOptions(speed_level=2)
    options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return machine, module


def _kernels(target: Target) -> Iterator[tuple[str, Callable[[Kernel], None]]]:
    yield "convolve", convolution.convolve
    for activation in ACTIVATIONS:
        yield activation.__name__, partial(convolution.activate, activation=activation)
    for tile in TILES:
        yield f"evaluate_{tile.taps}_{tile.span}", partial(convolution.evaluate, tile=tile)
        yield f"interpolate_{tile.taps}_{tile.span}", partial(convolution.interpolate, tile=tile)
    for block in target.blocks:
        yield f"multiply_{block.channels}", partial(convolution.multiply, block=block)
    for addends in range(MAX_ADDENDS + 1):
        yield f"finish_{addends}", partial(convolution.finish, addends=addends)
