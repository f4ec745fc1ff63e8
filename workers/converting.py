"""`convert` as the user meets it: a voice's name and options in, files and a plan out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechqueue.domain.errors import InputError, SpeechQueueError
from speechqueue.domain.publications import Publication
from speechqueue.domain.voices import Model
from speechqueue.speech.conversion import environment
from speechqueue.speech.conversion.build import BuildResult, BuildSpec, build, open_graph
from speechqueue.speech.decoding.steps import Layout, WholeLayout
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

    codes_lengths: Sequence[int] = ()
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
class Built:
    """The graph of one length, and its engine."""

    spec: BuildSpec
    result: BuildResult

    @property
    def path(self) -> str:
        """The file that a plan names."""
        return str((self.spec.engine or self.spec.graph).absolute())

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
        return {**files, **built, **vars(self.result), "warnings": warnings}


@dataclass(frozen=True)
class Conversion:
    builds: Sequence[Built]
    """Shortest first. There are several only for a vocoder that cannot step."""
    plan: dict[str, Any]
    """In audio.cpp's format, with the new files as `main`."""
    publication: Publication | None = None

    def report(self) -> dict[str, Any]:
        """Describe the longest build, and then list all."""
        builds = [built.report() for built in self.builds]
        return {**builds[-1], "builds": builds, "plan": self.plan, "publication": self.publication}


def set_up_compiler() -> Path:
    with _reraise_as(SpeechQueueError):
        return environment.set_up_compiler()


def convert_voice(
    voice: str, config: WorkerConfig, options: ConvertOptions, on_stage: Callable[[str], None]
) -> Conversion:
    """Convert a voice, which is one of the configuration's, a hub name or a path."""
    configured = config.voices.get(voice)
    model = configured.weights_model if configured else Model(locate(voice, Path.cwd()))
    return convert_model(voice, model, options, on_stage)


def convert_model(
    voice: str, model: Model, options: ConvertOptions, on_stage: Callable[[str], None]
) -> Conversion:
    with _reraise_as(InputError):
        weights = open_weights(model)
        specs = _plan_builds(Path(voice).name.removesuffix(".onnx"), weights.layout, options)
        for spec in specs:
            _check_outputs(spec, weights)
    with _reraise_as(SpeechQueueError):
        if options.compiles:
            environment.find_compiler()  # Before minutes of work, not after them.
        builds = [Built(spec, build(weights, spec, on_stage)) for spec in specs]
    paths = [built.path for built in builds]
    artifacts = {"main": paths if len(paths) > 1 else paths[0]}
    component = {"impl": "rknn" if options.compiles else "onnx", "artifacts": artifacts}
    return Conversion(builds, {family_of(model).decoder: component})


def _plan_builds(name: str, layout: Layout, options: ConvertOptions) -> list[BuildSpec]:
    sizes, specs = _choose_sizes(layout, options), []
    for size in sizes:
        output = options.output or Path(f"{name}.rknn")
        if not options.output or len(sizes) > 1:
            output = output.with_stem(f"{output.stem}-b{size}")
        graph = options.onnx or output.with_suffix(".onnx")
        engine = output if options.compiles else None
        specs.append(BuildSpec(size, graph, options.onnx is not None, engine, options.target))
    return specs


def _choose_sizes(layout: Layout, options: ConvertOptions) -> Sequence[int]:
    asked = sorted(set(options.codes_lengths))
    if options.onnx:
        size = group_frames(open_graph(layout, options.onnx), layout)
        if asked not in ([], [size]):
            raise InputError(f"{options.onnx} is a step of {size} frames; drop --codes-length")
        return [size]
    if not isinstance(layout, WholeLayout):
        if len(asked) > 1:
            raise InputError(
                "this voice's engine takes any length in steps; give one --codes-length"
            )
        return asked or [DEFAULT_SIZE]
    if not set(asked) <= set(sizes := layout.sizes):
        raise InputError(f"this voice's --codes-length is from {sizes[0]} to {sizes[-1]}")
    return asked or layout.default_sizes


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
        graph = open_engine("onnx", File.open(path))
    except ModelError:
        return False
    has_cache = any(tensor.name == "cache_in" for tensor in graph.signature.inputs)
    return has_cache or graph.decoder_digest is not None


@contextmanager
def _reraise_as(kind: type[SpeechQueueError]) -> Iterator[None]:
    try:
        yield
    except SpeechError as error:
        raise kind(str(error)) from error
    except OSError as error:
        raise kind(f"cannot use {error.filename or 'the disk'}: {error.strerror}") from error
