"""The innermost loop of the kernels' matrix product, as LLVM compiles it for a target."""

import re
from collections import Counter

from speechqueue.speech.kernels.codegen.compiler import optimised_module

_FMA = re.compile(r"fmla|vfmadd")
_LABEL = re.compile(r"^\.LBB\w+:.*\n", re.MULTILINE)


def inner_loops(target):
    """For each of the target's blocks, the instructions of the basic block with the most FMAs."""
    machine, module, _ = optimised_module(target)
    assembly, loops = machine.emit_assembly(module), []
    for block in target.blocks:
        function = assembly.split(f"\nmultiply_{block.channels}:")[1].split(".Lfunc_end")[0]
        body = max(_LABEL.split(function), key=lambda part: len(_FMA.findall(part)))
        body = re.match(r"(?s).*?\t(?:b\.|j)\w+\t\S+", body)[0]
        loops.append([line.strip() for line in body.splitlines()])
    return loops


def share_of_a76_peak(loop):
    """Estimate the share of cycles in which a Cortex-A76 starts two FMAs, if data is in its L1.

    By Arm's optimisation guide, a cycle decodes four instructions, and starts two vector operations
    and two loads of 16 bytes.
    """
    names = Counter(line.split()[0] for line in loop)
    vector = sum(bool(re.match(r"\w+\s+v\d", line)) for line in loop)
    loads = names["ldr"] + names["ldur"] + names["prfm"] + names["prfum"] + 2 * names["ldp"]
    return names["fmla"] / 2 / max(vector / 2, loads / 2, (len(loop) + names["ldp"]) / 4)
