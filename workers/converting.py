"""`convert` as the user meets it: a voice's name and options in, files and a plan out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.domain.voices import Model
from speechqueue.speech.conversion import environment
from speechqueue.speech.conversion.build import BuildResult, BuildSpec, build, open_graph
from speechqueue.speech.engines import open_engine
from speechqueue.speech.engines.fitting import group_frames
from speechqueue.speech.engines.rknn import TARGETS
from speechqueue.speech.errors import ModelError, SpeechError
from speechqueue.speech.families import family_of, open_weights
from speechqueue.speech.families.weights import Weights
from speechqueue.speech.files.file import File
from speechqueue.workers.config import WorkerConfig, locate

DEFAULT_SIZE = 64


@dataclass(frozen=True)
class ConvertOptions:
    """The command's options, which are audio.cpp's."""

    codes_length: int | None = None
    target: str = "rk3588"
    output: Path | None = None
    onnx: Path | None = None
    skip_rknn: bool = False

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise InputError(f"--target {self.target} is not one of {', '.join(TARGETS)}")
        if self.output and self.output.suffix not in (".onnx", ".rknn"):
            raise InputError(f"--output {self.output} must end in .onnx or .rknn")
        if self.onnx and not self.compiles:
            raise InputError(
                "--onnx compiles a step graph that exists; "
                "it takes an --output that ends in .rknn, and no --skip-rknn"
            )

    @property
    def compiles(self) -> bool:
        return not self.skip_rknn and (self.output is None or self.output.suffix == ".rknn")


@dataclass(frozen=True)
class Conversion:
    spec: BuildSpec
    result: BuildResult
    plan: dict[str, Any]
    """In audio.cpp's format, with the new file as `main`."""

    @property
    def cpu_warning(self) -> str | None:
        """What to tell the user if the compiler could not put every op on this chip's NPU."""
        placement = self.result.placement
        if not placement or not placement.cpu_ops:
            return None
        on_cpu = sum(placement.cpu_ops.values())
        return (
            f"on {self.spec.target}, the CPU runs {on_cpu:,} of the engine's "
            f"{on_cpu + placement.npu_ops:,} ops ({', '.join(placement.cpu_ops)}), "
            "which is correct but slower"
        )

    def report(self) -> dict[str, Any]:
        spec = self.spec
        files = {"graph": spec.graph, "engine": spec.engine}
        built = {"codes_length": spec.size, "target": spec.target if spec.engine else None}
        warnings = list(filter(None, [*self.result.warnings, self.cpu_warning]))
        return {**files, **built, **vars(self.result), "warnings": warnings, "plan": self.plan}


def set_up_compiler() -> Path:
    with _reraise_as(SpeechQueueError):
        return environment.set_up_compiler()


def convert_voice(
    voice: str, config: WorkerConfig, options: ConvertOptions, on_stage: Callable[[str], None]
) -> Conversion:
    """Convert a voice, which is one of the configuration's, a hub name or a path."""
    configured = config.voices.get(voice)
    model = configured.weights_model if configured else Model(locate(voice, Path.cwd()))
    with _reraise_as(InputError):
        weights = open_weights(model)
        spec = _plan_build(Path(voice).name.removesuffix(".onnx"), weights, options)
        _check_outputs(spec, weights)
    with _reraise_as(SpeechQueueError):
        if spec.engine:
            environment.find_compiler()  # Before minutes of work, not after them.
        result = build(weights, spec, on_stage)
    impl, main = ("rknn", spec.engine) if spec.engine else ("onnx", spec.graph)
    component = {"impl": impl, "artifacts": {"main": str(main.absolute())}}
    return Conversion(spec, result, {family_of(model).decoder: component})


def _plan_build(name: str, weights: Weights, options: ConvertOptions) -> BuildSpec:
    size = options.codes_length or DEFAULT_SIZE
    if options.onnx:
        size = group_frames(open_graph(weights, options.onnx), weights.layout)
        if options.codes_length not in (None, size):
            raise InputError(f"{options.onnx} is a step of {size} frames; drop --codes-length")
    output = options.output or Path(f"{name}-b{size}.rknn")
    graph = options.onnx or output.with_suffix(".onnx")
    engine = output if options.compiles else None
    return BuildSpec(size, graph, options.onnx is not None, engine, options.target)


def _check_outputs(spec: BuildSpec, weights: Weights) -> None:
    """Refuse to overwrite a voice or an input (x.rknn also writes x.onnx), and make the folders."""
    inputs = [file.path for file in weights.files] + [spec.graph] * spec.graph_is_given
    for path in filter(None, [spec.engine, None if spec.graph_is_given else spec.graph]):
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if path.exists() and any(map(path.samefile, inputs)):
            raise InputError(
                f"{path} is being converted and would be lost; choose another --output"
            )
        if path.exists() and path == spec.graph and not _is_step_graph(path):
            raise InputError(
                f"{path} is not a step graph and would be lost; choose another --output"
            )
        path.parent.mkdir(parents=True, exist_ok=True)


def _is_step_graph(path: Path) -> bool:
    try:
        inputs = open_engine("onnx", File.open(path)).signature.inputs
    except ModelError:
        return False
    return any(tensor.name == "cache_in" for tensor in inputs)


@contextmanager
def _reraise_as(kind: type[SpeechQueueError]) -> Iterator[None]:
    try:
        yield
    except SpeechError as error:
        raise kind(str(error)) from error
    except OSError as error:
        raise kind(f"cannot use {error.filename or 'the disk'}: {error.strerror}") from error
