"""Running convolutions. The kernels trust their `Call`, so everything in it is checked here."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.kernels.call import MAX_ADDENDS, PARAMETER_COUNTS, Call
from speechqueue.speech.kernels.layers import IDENTITY, Activation, Convolution, Moments
from speechqueue.speech.kernels.library import load_library
from speechqueue.speech.kernels.rows import empty, require_rows
from speechqueue.speech.kernels.schedule import Schedule
from speechqueue.speech.kernels.targets import Target
from speechqueue.speech.memory.parts import LoadOptions

_MULTIPLICATIONS_PER_CALL = 2**31
"""Between calls, the slot reports progress and gets signals."""
_MULTIPLICATIONS_PER_THREAD = 2**22
"""Less work is done before another thread has woken."""


class Runner:
    """Runs convolutions on a slot's threads, with a result that does not depend on their number.

    One thread may use it at a time.
    """

    def __init__(self, target: Target, slot: LoadOptions) -> None:
        self._library, self._on_progress = load_library(target, slot), slot.on_progress
        self._schedules: dict[Convolution, Schedule] = {}
        self._scratches = [empty(0)] * slot.threads
        self._pool = ThreadPoolExecutor(slot.threads, "kernels")

    def convolve(
        self,
        layer: Convolution,
        source: Array,
        activation: Activation = IDENTITY,
        add: Sequence[Array] = (),
        out: Array | None = None,
    ) -> Array:
        """Activate and convolve the source, and add up to two residuals.

        A residual of one row is added to every row. `out` may be one of the others.
        """
        return self._run(layer, source, activation, add, out, measured=False)[0]

    def convolve_and_measure(
        self,
        layer: Convolution,
        source: Array,
        activation: Activation = IDENTITY,
        add: Sequence[Array] = (),
        out: Array | None = None,
    ) -> tuple[Array, Moments]:
        """Do the same, and take the statistics of the output for a norm."""
        out, sums = self._run(layer, source, activation, add, out, measured=True)
        mean, mean_square = sums.sum(axis=0) / len(out)
        return out, Moments(mean, np.maximum(mean_square - mean**2, 0))

    def _run(
        self,
        layer: Convolution,
        source: Array,
        activation: Activation,
        add: Sequence[Array],
        out: Array | None,
        measured: bool,
    ) -> tuple[Array, Array]:
        schedule = self._schedules.get(layer) or self._schedule(layer)
        channels, shape = layer.in_channels, (layer.output_rows(len(source)), len(layer.bias))
        if shape[0] < 1 or len(add) > MAX_ADDENDS:
            raise ValueError(f"no convolution makes {shape[0]} rows with {len(add)} residuals")
        if out is None:
            out = empty(*shape)
        elif not out.flags.writeable or np.shares_memory(out, source):
            raise ValueError("a convolution's output must be writable, and apart from its source")

        call, addresses = schedule.new_call(shape[0]), self._library.addresses
        call.activate, call.finish = addresses[activation.kernel], addresses[f"finish_{len(add)}"]
        call.slope, call.source_rows = activation.slope, len(source)
        call.source, call.source_stride = _place(source, (len(source), channels * activation.width))
        call.output, call.output_stride = _place(out, shape)
        if add:
            call.addend0, call.addend0_stride = _place_addend(add[0], shape)
        if add[1:]:
            call.addend1, call.addend1_stride = _place_addend(add[1], shape)
        if count := PARAMETER_COUNTS[activation.kernel]:
            require_rows(activation.parameters, (count, channels), dense=True)
            call.parameters = activation.parameters.ctypes.data
        chunks = math.ceil(shape[0] / call.chunk_rows)
        sums = np.empty((chunks if measured else 0, 2, shape[1]))
        call.sums = sums.ctypes.data if measured else None
        self._share_out(schedule, call, chunks, shape[0] * layer.matrices.size // layer.tile.rows)
        return out, sums

    def _schedule(self, layer: Convolution) -> Schedule:
        schedule = Schedule(layer, self._library)
        if len(self._scratches[0]) < schedule.scratch_floats:
            self._scratches = [empty(schedule.scratch_floats) for _ in self._scratches]
            for scratch in self._scratches:
                scratch[:] = 0  # Blocks read past a chunk's end, and denormals are slow.
        self._schedules[layer] = schedule
        return schedule

    def _share_out(self, schedule: Schedule, call: Call, chunks: int, multiplications: int) -> None:
        worth_threads = 1 + multiplications // _MULTIPLICATIONS_PER_THREAD
        threads = min(len(self._scratches), chunks, worth_threads)
        calls = [call, *map(Call.from_buffer_copy, [call] * (threads - 1))]
        step = threads * math.ceil(_MULTIPLICATIONS_PER_CALL * chunks / multiplications)
        for start in range(0, chunks, step):
            count = min(step, chunks - start)
            for thread, each in enumerate(calls):
                schedule.lend_scratch(each, self._scratches[thread].ctypes.data)
                each.first_chunk = start + count * thread // threads
                each.stop_chunk = start + count * (thread + 1) // threads
            others = [self._pool.submit(self._library.convolve, each) for each in calls[1:]]
            try:
                self._library.convolve(call)
            finally:
                if others:  # They write into arrays that an exception would free.
                    wait(others)
            self._on_progress()


def _place(rows: Array, shape: tuple[int, int]) -> tuple[int, int]:
    """Check an operand, and return its address and stride."""
    require_rows(rows, shape)
    return rows.ctypes.data, rows.strides[0] // rows.itemsize


def _place_addend(rows: Array, shape: tuple[int, int]) -> tuple[int, int]:
    return _place(np.broadcast_to(rows, shape) if len(rows) == 1 else rows, shape)
