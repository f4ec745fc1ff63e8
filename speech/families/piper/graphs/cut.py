"""Cut a voice into text encoder, flow and decoder, by the graph's form and not its names.

ids -> encoder -> mean, log_scale, durations
repeat each by its duration, add noise (done in numpy) -> prior
prior -> flow -> latent -> decoder -> audio
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto, helper

from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.families.piper.graphs.source import (
    OPSET,
    ExportedGraph,
    UnsupportedGraphError,
)

_ROWS = "cut/rows"


@dataclass(frozen=True)
class Cut:
    """The tensors at which the graph is cut."""

    source: ExportedGraph
    duration_noise: str
    mean: str
    log_scale: str
    durations: str
    prior: str
    mask: str
    latent: str
    speaker: str | None

    @property
    def _speakers(self) -> list[str]:
        return [self.speaker] if self.speaker else []

    def flow_nodes(self) -> list[NodeProto]:
        """The flow's nodes, less the products with the mask, which is all ones for one sequence."""
        nodes = self.source.between([self.prior, self.mask, *self._speakers], [self.latent])
        return [
            helper.make_node("Identity", list(set(node.input) - {self.mask}), node.output)
            if node.op_type == "Mul" and self.mask in node.input
            else node
            for node in nodes
        ]

    def decoder_nodes(self) -> list[NodeProto]:
        output = self.source.graph.output[0].name
        return self.source.between([self.latent, *self._speakers], [output])

    def encoder(self) -> onnx.ModelProto:
        outputs = [self.mean, self.log_scale, self.durations, *self._speakers]
        nodes = self.source.between([self.duration_noise], outputs)
        return self.source.extract(nodes, [], {self.duration_noise: "noise"}, outputs)

    def untouched_stage(self, nodes: list[NodeProto], entry: str, channels: int) -> onnx.ModelProto:
        """The export's nodes as a model from rows to rows. The last node makes `channels`."""
        writer = GraphWriter(OPSET)
        writer.op("Unsqueeze", writer.op("Transpose", _ROWS, perm=[1, 0]), [0], output=entry)
        writer.nodes += nodes
        columns = writer.op("Reshape", nodes[-1].output[0], [channels, -1])
        output = writer.op("Transpose", columns, perm=[1, 0])
        inputs = {_ROWS: "rows", **dict.fromkeys(self._speakers, "speaker")}
        return self.source.extract(writer.nodes, writer.constants, inputs, [output])


def find_cut(source: ExportedGraph) -> Cut:
    if source.opset < OPSET:
        raise UnsupportedGraphError(f"its opset is {source.opset}, where Piper exports {OPSET}")
    noises = [node for node in source.nodes if node.op_type == "RandomNormalLike"]
    ceilings = [node for node in source.nodes if node.op_type == "Ceil"]
    if (len(noises), len(ceilings)) != (2, 1):
        raise UnsupportedGraphError("it does not have two RandomNormalLike nodes and one Ceil")
    # prior = mean + noise * exp(log_scale) * noise_scale
    spread = source.consumer(noises[1].output[0], "Mul")
    prior = source.consumer(source.consumer(spread.output[0], "Mul").output[0], "Add")
    latent = _find_latent(source)
    cut = Cut(
        source,
        duration_noise=noises[0].output[0],
        mean=_before_repeating(source, prior.input[0]),
        log_scale=_before_repeating(source, source.producer(spread.input[1], "Exp").input[0]),
        durations=ceilings[0].output[0],
        prior=prior.output[0],
        mask=source.producer(latent, "Mul").input[1],
        latent=latent,
        speaker=_find_speaker(source),
    )
    outside = {cut.mask, *(value.name for value in source.graph.input)}
    if any(outside.intersection(node.input) for node in cut.flow_nodes() + cut.decoder_nodes()):
        raise UnsupportedGraphError(
            "its flow or decoder reads more than the latent and the speaker"
        )
    return cut


def _before_repeating(source: ExportedGraph, tensor: str) -> str:
    """Trace a tensor back past the [frames, phonemes] matrix product that repeats its columns."""
    product = source.producer(source.producer(tensor, "Transpose").input[0], "MatMul")
    return str(source.producer(product.input[1], "Transpose").input[0])


def _find_latent(source: ExportedGraph) -> str:
    """The input of the last wide convolution before the first upsampling."""
    node = next((node for node in source.nodes if node.op_type == "ConvTranspose"), None)
    while node is not None and node.input:
        if node.op_type == "Conv" and source.constant(node.input[1]).shape[-1] > 1:
            return str(node.input[0])
        node = source.producers.get(node.input[0])
    raise UnsupportedGraphError("it has no ConvTranspose with a Conv before it")


def _find_speaker(source: ExportedGraph) -> str | None:
    if all(value.name != "sid" for value in source.graph.input):
        return None
    return str(source.consumer(source.consumer("sid", "Gather").output[0], "Unsqueeze").output[0])


def uncut(source: ExportedGraph) -> onnx.ModelProto:
    """The whole voice, but with its noise drawn from the input `noise`, so that renders repeat.

    If one Ceil rounds its durations, it also takes `speed`, which divides each phoneme's end.
    """
    writer = GraphWriter(OPSET)
    op, pool, speed = writer.op, "noise/pool", "speed/factor"
    ceilings = sum(node.op_type == "Ceil" for node in source.nodes)
    for node in source.nodes:
        if node.op_type == "RandomNormalLike":
            places = op("Range", np.array(0), op("Size", node.input[0]), np.array(1))
            noise = op("Gather", pool, op("Mod", places, op("Size", pool)))
            op("Reshape", noise, op("Shape", node.input[0]), output=node.output[0])
        elif node.op_type == "Ceil" and ceilings == 1:
            durations = op("Ceil", node.input[0])
            stops = op("CumSum", durations, np.array(-1))
            edges = [
                op("Floor", op("Add", op("Div", edge, speed), np.array(0.5, np.float32)))
                for edge in (stops, op("Sub", stops, durations))
            ]
            op("Sub", *edges, output=node.output[0])
        else:
            writer.nodes.append(node)
    return source.extract(
        writer.nodes,
        writer.constants,
        {pool: "noise", speed: "speed"},
        [source.graph.output[0].name],
    )
