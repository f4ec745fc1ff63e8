"""The `onnx` impl: a plan's step graphs on ONNX Runtime, on any machine."""

from collections.abc import Sequence

import numpy as np

from speechqueue.speech.child_process import run_in_child
from speechqueue.speech.decoding.steps import Array, Signature, Tensor
from speechqueue.speech.engines import Engine
from speechqueue.speech.engines.sessions import RUNTIME_VERSIONS, Session
from speechqueue.speech.files.cache import cached_json
from speechqueue.speech.files.file import File
from speechqueue.speech.memory.parts import MIB


def open_engine(file: File) -> Engine:
    facts = cached_json(
        "onnx-engines",
        file.digest,
        lambda: run_in_child(f"{__package__}.onnx_facts:read_facts", file.path),
    )
    inputs, outputs = (
        tuple(Tensor(name, tuple(shape), dtype) for name, shape, dtype in facts[side])
        for side in ("inputs", "outputs")
    )
    return Engine(
        "onnx",
        file,
        Signature(inputs, outputs),
        facts["precision"],
        lambda slot: OnnxContext(
            Session(file.path, slot.threads, on_progress=slot.on_progress), inputs
        ),
        host_bytes=file.size_bytes + 2 * facts["live_bytes"] + 8 * MIB,
        loading_bytes=file.size_bytes,
        runtime_versions=RUNTIME_VERSIONS,
        decoder_digest=facts["decoder_digest"],
    )


class OnnxContext:
    """A loaded ONNX engine. It casts and reshapes inputs, as this runtime takes only exact ones."""

    def __init__(self, session: Session, inputs: Sequence[Tensor]) -> None:
        self._session, self._inputs = session, inputs

    def run(self, inputs: Sequence[Array]) -> Sequence[Array]:
        pairs = zip(inputs, self._inputs, strict=True)
        outputs = self._session.run(
            [np.asarray(x, tensor.dtype).reshape(tensor.shape) for x, tensor in pairs]
        )
        return [np.asarray(output, np.float32) for output in outputs]

    def close(self) -> None:
        self._session.close()
