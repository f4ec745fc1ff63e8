"""ONNX Runtime sessions, set up one way for every family."""

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path

import onnxruntime

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.errors import EngineRunError, ModelError

RUNTIME_VERSIONS = {"onnxruntime": onnxruntime.__version__}

_BUSY_SECONDS = 0.01


class Session:
    """A loaded graph. It is also a `Context`."""

    def __init__(
        self,
        path: Path,
        threads: int,
        *,
        optimised: bool = False,
        spin: bool = False,
        keep_memory: bool = True,
        on_progress: Callable[[], None] | None = None,
    ) -> None:
        """Load a graph. `optimised` says that `optimise` wrote it, so that work is not repeated.

        With `spin`, threads keep their cores between a run's nodes. That suits many small nodes,
        but starves a session that runs at the same time. `on_progress` is for a graph whose one
        run may be long enough to pass for a hang. Without `keep_memory`, a run frees its tensors,
        which suits a large graph that seldom runs.
        """
        options = _options(threads)
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
        if optimised:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session, self._on_progress = _open(path, options), on_progress
        self._keeps_memory = keep_memory
        self.input_names: list[str] = [tensor.name for tensor in self._session.get_inputs()]

    def run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        return self.run_named(dict(zip(self.input_names, inputs, strict=True)))

    def run_named(self, inputs: Mapping[str, Array]) -> Sequence[Array]:
        """Run the graph on inputs by name, ignoring those that it does not take."""
        taken = {name: inputs[name] for name in self.input_names}
        options = onnxruntime.RunOptions()
        if not self._keeps_memory:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        if self._on_progress:
            return self._run_watched(taken, options, self._on_progress)
        return self._run(taken, options)

    def _run_watched(
        self,
        inputs: Mapping[str, Array],
        options: onnxruntime.RunOptions,
        on_progress: Callable[[], None],
    ) -> Sequence[Array]:
        """Run on another thread, and report each second in which the process was kept busy."""
        with ThreadPoolExecutor(1, "session") as thread:
            running, worked_seconds = thread.submit(self._run, inputs, options), time.process_time()
            try:
                while not wait([running], timeout=1).done:
                    if time.process_time() > worked_seconds + _BUSY_SECONDS:
                        on_progress()
                    worked_seconds = time.process_time()
            finally:
                options.terminate = True
        return running.result()

    def _run(self, inputs: Mapping[str, Array], options: onnxruntime.RunOptions) -> Sequence[Array]:
        try:
            outputs: list[Array] = self._session.run(None, inputs, options)
        except Exception as error:  # The runtime's errors have no other common base.
            raise EngineRunError(f"ONNX Runtime failed: {error}") from error
        return outputs

    def close(self) -> None:
        del self._session


def optimise(source: Path, target: Path) -> None:
    """Save the graph as the runtime would run it. It suits only hosts of this `runtime_key`.

    The weights go beside it, packed as they are used. The runtime maps that file and copies
    nothing, so all slots of a host share one copy in memory.
    """
    options = _options(threads=1)
    options.optimized_model_filepath = str(target)
    configure = options.add_session_config_entry
    configure("session.optimized_model_external_initializers_file_name", f"{target.stem}.weights")
    configure("session.save_external_prepacked_constant_initializers", "1")
    _open(source, options)


@cache
def runtime_key() -> tuple[str, ...]:
    """What an optimised graph depends on: the runtime's version and the CPU's instruction sets."""
    return onnxruntime.__version__, platform.machine(), cpu_features()


def cpu_features() -> str:
    """The line in which Linux lists the CPU's instruction sets."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # A pattern is planned for each new input length and never used again.
    options.enable_mem_pattern = False
    # An idle session's threads would spin on the cores that the next session needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def _open(path: Path, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    try:
        # Its fallback would print to standard output, and try the same provider again.
        return onnxruntime.InferenceSession(
            path, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise ModelError(f"cannot open model {path}: {error}") from error
