"""The format is not published, so what we read is held against the real compiler's output."""

import numpy as np
import pytest

from speechqueue.domain.voices import Model
from speechqueue.speech.engines.rknn_file import read_header
from speechqueue.speech.errors import ModelError
from speechqueue.speech.families import open_weights
from support.npu import tiny_conversion


def ports(signature):
    return [(tensor.name, tensor.shape) for tensor in (*signature.inputs, *signature.outputs)]


def test_an_engine_tells_its_ports_chip_and_weights(tmp_path_factory):
    voice, engine = tiny_conversion(tmp_path_factory)
    layout = open_weights(Model(str(voice))).layout

    header = read_header(engine)

    assert ports(header.signature) == ports(layout.signature(40))
    assert (header.target, header.sdk_version, header.precision) == ("rk3588", "2.3.2", "fp16")
    assert (header.decoder_digest, header.may_overflow) == (layout.decoder_digest, False)


def test_an_engine_that_is_cut_short_anywhere_is_refused(tmp_path_factory, tmp_path):
    data = tiny_conversion(tmp_path_factory)[1].read_bytes()
    for length in (0, 3, 4, 20, *np.linspace(64, len(data) - 1, 40, dtype=int)):
        (tmp_path / "cut.rknn").write_bytes(data[:length])
        with pytest.raises(ModelError, match=r"cannot open model .*cut\.rknn"):
            read_header(tmp_path / "cut.rknn")


def test_noise_after_the_magic_number_is_refused(tmp_path):
    for seed in range(20):
        (tmp_path / "noise.rknn").write_bytes(b"RKNN" + np.random.default_rng(seed).bytes(512))
        with pytest.raises(ModelError, match="cut short, damaged"):
            read_header(tmp_path / "noise.rknn")
