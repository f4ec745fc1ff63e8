"""Qwen3-TTS's engines through Rockchip's compiler and simulator, at any size."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from speechqueue.speech.conversion.toolkit import Placement, compile_graph
from speechqueue.speech.decoding.functions import Stateful, Window, decode
from speechqueue.speech.decoding.steps import graph_step
from speechqueue.speech.memory.parts import LoadOptions
from support.qwen import snr_db


@dataclass(frozen=True)
class Simulation:
    placements: dict[int, Placement]
    """By B."""
    stateful_db: float
    window_db: float


def simulate(weights, folder, window_size=64):
    """Write each engine as `b<size>.rknn`, and measure each function against its fp32 self."""
    sizes = sorted({64, 16, window_size})
    layout, cpu = weights.layout, weights.decoder().load(LoadOptions())
    # Stateful runs B=16 and then B=64 twice, so the oldest keys leave the cache.
    frames, _ = weights.sample_frames(16 + 64 + 8)
    context, event = frames[:25], frames[25:37]

    with ExitStack() as stack, ThreadPoolExecutor() as threads:

        def build(size):
            graph, engine = folder / f"b{size}.onnx", folder / f"b{size}.rknn"
            weights.write_step_graph(size, graph)
            compiling = compile_graph(graph, engine, "rk3588", layout.decoder_digest)
            return stack.enter_context(compiling)

        simulators = dict(zip(sizes, threads.map(build, sizes), strict=True))
        steps = {size: graph_step(simulators[size], layout, size) for size in sizes}
        stateful = decode(Stateful(layout, steps[64], steps[16]), frames)
        window = decode(Window(layout, steps[window_size], len(event)), event, context)

    return Simulation(
        {size: simulator.placement for size, simulator in simulators.items()},
        snr_db(decode(Stateful(layout, cpu), frames), stateful),
        snr_db(decode(Window(layout, cpu, len(event)), event, context), window),
    )
