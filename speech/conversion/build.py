"""A conversion, stage by stage: write the step graph, lint, check, compile and simulate."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from speechqueue.speech.conversion.lint import lint
from speechqueue.speech.conversion.step_check import StepCheck, StepScore
from speechqueue.speech.conversion.toolkit import Placement, compile_graph
from speechqueue.speech.decoding.steps import Layout, graph_step
from speechqueue.speech.engines import Engine
from speechqueue.speech.engines.fitting import engine_part, open_fitting
from speechqueue.speech.engines.rknn_file import read_header
from speechqueue.speech.errors import EngineCheckError
from speechqueue.speech.families.weights import Weights
from speechqueue.speech.memory.parts import LoadOptions


@dataclass(frozen=True)
class BuildSpec:
    """What to build. The graph and the engine are in one folder, unless the graph is given."""

    size: int
    graph: Path
    graph_is_given: bool
    engine: Path | None
    target: str


@dataclass(frozen=True)
class BuildResult:
    graph_snr_db: float
    warnings: tuple[str, ...]
    simulator_snr_db: float | None = None
    placement: Placement | None = None


def open_graph(layout: Layout, path: Path) -> Engine:
    """Open a step graph, or raise `ModelError` if it is not one that fits this model."""
    return open_fitting("onnx", path.absolute(), layout, "the graph")


def build(weights: Weights, spec: BuildSpec, on_stage: Callable[[str], None]) -> BuildResult:
    """Build and check the spec's files. They replace old ones only once every check has passed."""
    folder = (spec.engine or spec.graph).absolute().parent
    with TemporaryDirectory(prefix=".converting-", dir=folder) as scratch:
        graph = spec.graph if spec.graph_is_given else Path(scratch, "step.onnx")
        engine = Path(scratch, "step.rknn")
        if not spec.graph_is_given:
            on_stage(f"writing the step graph for {spec.size} frames")
            weights.write_step_graph(spec.size, graph)

        on_stage("checking the step graph")
        warnings = _lint(graph)
        check = StepCheck(weights, spec.size)
        opened = open_graph(weights.layout, graph)
        result = BuildResult(_check_graph(opened, weights.layout, check), warnings)
        if spec.engine:
            on_stage(f"compiling for {spec.target}")
            layout = weights.layout
            with compile_graph(graph, engine, spec.target, layout.decoder_digest) as simulator:
                _check_signature(engine, opened)
                on_stage(f"simulating {check.frame_count} frames")
                score = check.score(graph_step(simulator, layout, spec.size), "fp16")
            snr_db = _require_fit(score, "in the simulator, the engine")
            result = replace(result, simulator_snr_db=snr_db, placement=simulator.placement)
            engine.replace(spec.engine)
        if not spec.graph_is_given:
            graph.replace(spec.graph)
    return result


def _lint(graph: Path) -> tuple[str, ...]:
    findings = lint(onnx.load(graph, format="protobuf"))
    if fatal := [str(finding) for finding in findings if finding.fatal]:
        raise EngineCheckError(f"the step graph would fail on a board: {'; '.join(fatal)}")
    return tuple(map(str, findings))


def _check_graph(graph: Engine, layout: Layout, check: StepCheck) -> float:
    with closing(engine_part(graph, layout).load(LoadOptions())) as step:
        return _require_fit(check.score(step, graph.precision), "the step graph")


def _check_signature(path: Path, graph: Engine) -> None:
    """Check the engine's inputs and outputs, since the simulator never reads its file."""
    built, due = (
        [(tensor.name, tensor.shape) for tensor in (*signature.inputs, *signature.outputs)]
        for signature in (read_header(path).signature, graph.signature)
    )
    if built != due:
        raise EngineCheckError(f"the compiler changed the inputs and outputs from {due} to {built}")


def _require_fit(score: StepScore, subject: str) -> float:
    """Return a step's SNR, or raise its fault."""
    if score.fault:
        raise EngineCheckError(f"{subject} {score.fault}")
    return score.snr_db
