"""The tiny checkpoint's step graphs through Rockchip's real compiler and simulator."""

from speechqueue.speech.engines.rknn_file import read_header
from support import qwen
from support.qwen_engines import simulate


def test_qwen_engines_compile_clean_and_simulate_within_45_db(tmp_path):
    weights = qwen.weights()

    simulation = simulate(weights, tmp_path)

    assert 45 <= simulation.stateful_db < 90
    assert 45 <= simulation.window_db < 90
    for size, placement in simulation.placements.items():
        assert placement.regtask_lines == 0
        assert placement.cpu_ops["Sin"] == 1  # The rotary angles'.
        assert "Cast" not in placement.cpu_ops
        built, due = (
            read_header(tmp_path / f"b{size}.rknn").signature,
            weights.layout.signature(size),
        )
        assert [(t.name, t.size) for t in built.inputs + built.outputs] == [
            (t.name, t.size) for t in due.inputs + due.outputs
        ]
