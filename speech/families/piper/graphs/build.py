"""What a slot asks of this package, through `run_in_child`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx

from speechqueue.speech.engines.sessions import optimise
from speechqueue.speech.families.piper.graph_info import MAX_SEGMENT_FRAMES, GraphInfo
from speechqueue.speech.families.piper.graphs.cut import Cut, find_cut, uncut
from speechqueue.speech.families.piper.graphs.decoder import decoder_added_bytes, decoder_stages
from speechqueue.speech.families.piper.graphs.flow import flow_added_bytes, flow_stage
from speechqueue.speech.families.piper.graphs.layers import read_decoder
from speechqueue.speech.families.piper.graphs.source import ExportedGraph, UnsupportedGraphError
from speechqueue.speech.families.piper.graphs.step import measure_step, step_graph
from speechqueue.speech.families.piper.layout import PiperLayout
from speechqueue.speech.families.piper.stages import Extent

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
        return asdict(GraphInfo(total_bytes, unsupported=str(error)))
    decoder_bytes = source.weight_bytes(nodes)
    channels = {
        node.input[0]: source.constant(node.input[1]).shape[1]
        for node in nodes
        if node.op_type == "Conv"
    }
    latent, speaker = channels[cut.latent], channels.get(cut.speaker, 0)
    info = GraphInfo(total_bytes - decoder_bytes, decoder_bytes, extent[1], latent, speaker)
    try:
        layers = read_decoder(cut)
        info.delay_samples, info.cache_size = measure_step(layers, latent, speaker)
        info.rewritten_bytes = decoder_bytes + decoder_added_bytes(layers)
        info.acoustic_bytes += flow_added_bytes(cut)
    except UnsupportedGraphError as error:
        info.unsupported = str(error)
    return asdict(info)


def write_uncut(path: str, folder: str) -> None:
    _save(uncut(ExportedGraph(path)), Path(folder, "uncut.onnx"))


def write_cut(path: str, channels: int, rewrite: bool, folder: str) -> None:
    """Fill the folder with the voice's graphs, and `extents.json` for those that are stages."""
    cut = find_cut(ExportedGraph(path))
    _save(cut.encoder(), Path(folder, "encoder.onnx"))
    extents = {}
    for name, model, extent in _stages(cut, channels, rewrite):
        extents[name] = extent
        _save(model, Path(folder, f"{name}.onnx"))
    Path(folder, "extents.json").write_text(json.dumps(extents))


def _stages(
    cut: Cut, channels: int, rewrite: bool
) -> Iterator[tuple[str, onnx.ModelProto, Extent]]:
    nodes = cut.flow_nodes()
    flow = flow_stage(cut) if rewrite else cut.untouched_stage(nodes, cut.prior, channels)
    yield "flow", flow, _extent(cut, nodes, _FLOW_CHUNK_FRAMES)
    nodes = cut.decoder_nodes()
    untouched = cut.untouched_stage(nodes, cut.latent, channels=1)
    yield "reference", untouched, _extent(cut, nodes, _REFERENCE_CHUNK_FRAMES)
    if rewrite:
        for index, (model, extent) in enumerate(decoder_stages(read_decoder(cut), channels)):
            yield f"decoder{index}", model, extent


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
