"""What a slot asks of this package, through `run_in_child`."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from speechqueue.speech.decoding.fidelity import FLOORS_DB, measure
from speechqueue.speech.engines.sessions import optimise
from speechqueue.speech.families.piper.fused import FusedFlow
from speechqueue.speech.families.piper.graph_info import MAX_SEGMENT_FRAMES, GraphInfo
from speechqueue.speech.families.piper.graphs.cut import Cut, find_cut, uncut
from speechqueue.speech.families.piper.graphs.decoder import fuse_decoder, fused_decoder_bytes
from speechqueue.speech.families.piper.graphs.flow import fuse_flow, fused_flow_bytes, read_flow
from speechqueue.speech.families.piper.graphs.layers import read_decoder
from speechqueue.speech.families.piper.graphs.source import ExportedGraph, UnsupportedGraphError
from speechqueue.speech.families.piper.graphs.step import measure_step, step_graph
from speechqueue.speech.families.piper.layout import PiperLayout
from speechqueue.speech.families.piper.stages import Extent, Stage
from speechqueue.speech.kernels.runner import Runner
from speechqueue.speech.kernels.store import save_network
from speechqueue.speech.kernels.targets import TARGETS, Target
from speechqueue.speech.memory.parts import LoadOptions

_TRIAL_FRAMES = 48
_FLOW_CHUNK_FRAMES = 1024
_REFERENCE_CHUNK_FRAMES = 128


def inspect_graph(path: str) -> dict[str, Any]:
    source = ExportedGraph(path)
    total_bytes = source.weight_bytes(source.nodes)
    try:
        cut = find_cut(source)
        nodes = cut.decoder_nodes()
        extent = source.extent(nodes)
        if extent is None:
            raise UnsupportedGraphError("its decoder is not made of convolutions alone")
    except UnsupportedGraphError as error:
        return asdict(GraphInfo(total_bytes, unsupported=str(error), unfused=str(error)))
    decoder_bytes = source.weight_bytes(nodes)
    channels = {
        node.input[0]: source.constant(node.input[1]).shape[1]
        for node in nodes
        if node.op_type == "Conv"
    }
    latent, speaker = channels[cut.latent], channels.get(cut.speaker, 0)
    info = GraphInfo(total_bytes - decoder_bytes, decoder_bytes, extent[1], latent, speaker)
    with suppress(UnsupportedGraphError):  # `write_cut` records the reason.
        info.fused_flow_bytes = fused_flow_bytes(read_flow(cut))
    try:
        layers = read_decoder(cut)
        info.delay_samples, info.cache_size = measure_step(layers, latent, speaker)
    except UnsupportedGraphError as error:
        info.unsupported = info.unfused = str(error)
        return asdict(info)
    try:
        info.fused_decoder_bytes = fused_decoder_bytes(layers)
    except UnsupportedGraphError as error:
        info.unfused = str(error)
    return asdict(info)


def write_uncut(path: str, folder: str) -> None:
    _save(uncut(ExportedGraph(path)), Path(folder, "uncut.onnx"))


def write_cut(path: str, graph_info: dict[str, Any], target: str, folder: str) -> None:
    """Fill the folder with the voice's graphs, its fused networks, and `stages.json`.

    That has the extents of the untouched `flow` and `reference`, and why the flow is not fused.
    """
    cut, info = find_cut(ExportedGraph(path)), GraphInfo(**graph_info)
    _save(cut.encoder(), Path(folder, "encoder.onnx"))
    stages: dict[str, Any] = {}
    for name, nodes, entry, channels, chunk in (
        ("flow", cut.flow_nodes(), cut.prior, info.latent_channels, _FLOW_CHUNK_FRAMES),
        ("reference", cut.decoder_nodes(), cut.latent, 1, _REFERENCE_CHUNK_FRAMES),
    ):
        _save(cut.untouched_stage(nodes, entry, channels), Path(folder, f"{name}.onnx"))
        stages[name] = _extent(cut, nodes, chunk)
    if info.fused_decoder_bytes:
        fused = fuse_decoder(read_decoder(cut), TARGETS[target])
        save_network(fused, Path(folder, "fused_decoder"))
    try:
        flow = fuse_flow(read_flow(cut), stages["flow"], TARGETS[target])
        _check_flow(flow, Path(folder, "flow.onnx"), info, TARGETS[target])
        save_network(flow, Path(folder, "fused_flow"))
    except UnsupportedGraphError as error:
        stages["unfused_flow"] = str(error)
    Path(folder, "stages.json").write_text(json.dumps(stages))


def _check_flow(flow: FusedFlow, untouched: Path, info: GraphInfo, target: Target) -> None:
    random, slot = np.random.default_rng(0), LoadOptions()
    prior = random.standard_normal((_TRIAL_FRAMES, info.latent_channels), np.float32)
    speaker = random.standard_normal((1, info.speaker_channels, 1), np.float32) / 4
    given = (prior, speaker if speaker.size else None)
    expected = Stage.load(untouched, flow.extent, slot).network(*given)
    snr_db = measure(expected, flow.run(Runner(target, slot), *given), "offline").snr_db
    if not snr_db >= FLOORS_DB["fp32"]:
        raise UnsupportedGraphError(f"its flow differs from VITS's, at {snr_db:.0f} dB")


def write_step_graph(path: str, layout: dict[str, Any], size: int, target: str) -> None:
    model = step_graph(read_decoder(find_cut(ExportedGraph(path))), PiperLayout(**layout), size)
    Path(target).write_bytes(model.SerializeToString())


def _extent(cut: Cut, nodes: list[onnx.NodeProto], chunk: int) -> Extent:
    extent = cut.source.extent(nodes)
    return Extent(*extent, chunk) if extent else Extent(0, 1, MAX_SEGMENT_FRAMES)


def _save(model: onnx.ModelProto, target: Path) -> None:
    plain = target.with_suffix(".plain")
    plain.write_bytes(model.SerializeToString())
    optimise(plain, target)
    plain.unlink()
