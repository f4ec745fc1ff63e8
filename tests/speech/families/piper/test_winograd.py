import numpy as np
import onnxruntime
from hypothesis import example, given
from hypothesis import strategies as st

from speechqueue.speech.engines.graph_writer import GraphWriter
from speechqueue.speech.families.piper.graphs import winograd
from support.speech import snr_db


@given(
    taps=st.integers(1, 13),
    dilation=st.integers(1, 12),
    length=st.integers(1, 90),
    extra_pad=st.integers(0, 3),
    channels=st.just(6),
)
@example(taps=11, dilation=12, length=1, extra_pad=0, channels=6)
@example(taps=5, dilation=2, length=37, extra_pad=0, channels=200)
def test_it_equals_a_plain_convolution(taps, dilation, length, extra_pad, channels):
    random, pad = np.random.default_rng(0), taps // 2 * dilation + extra_pad
    weight = random.standard_normal((channels - 1, channels, taps), np.float32)
    bias = random.standard_normal(channels - 1, np.float32)
    rows = random.standard_normal((length, channels), np.float32)
    padded = np.pad(rows.astype(np.float64), [(pad, pad), (0, 0)])
    count = len(padded) - (taps - 1) * dilation
    plain = bias + sum(padded[n * dilation :][:count] @ weight[:, :, n].T for n in range(taps))

    writer = GraphWriter(15)
    output = winograd.convolve(writer, writer.input("rows"), weight, bias, dilation, pad)
    writer.output(output, "made")
    model = writer.model()
    [made] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"rows": rows})

    assert snr_db(plain, made) > 100
