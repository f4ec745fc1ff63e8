import numpy as np
import pytest

from speechqueue.speech.conversion.lint import lint
from support.npu import make_graph

INPUTS = "float[2,4] x, float[2,4] freqs_in, float[1] cache_valid, float[12] cache_in"
SOUND_ATTENTION = {
    "turn": "Cos(freqs_in)",
    "new": "Mul(x, turn)",
    "old": "Reshape(cache_in, three_by_four)",
    "old_placed": "MatMul(first_three, old)",
    "new_placed": "MatMul(last_two, new)",
    "keys": "Add(old_placed, new_placed)",
    "across": "Transpose(keys)",
    "scores": "MatMul(new, across)",
    "excess": "Sub(ages, cache_valid)",
    "unfilled": "Clip(excess, zero, one)",
    "bias": "Mul(unfilled, penalty)",
    "masked": "Add(scores, causal)",
    "logits": "Add(masked, bias)",
    "weights": "Softmax(logits)",
    "audio": "MatMul(weights, keys)",
}
CONSTANTS = {
    "three_by_four": [3, 4],
    "first_three": np.eye(5, 3),
    "last_two": np.eye(5, 2, -3),
    "ages": [3.0, 2.0, 1.0, 0.0, 0.0],
    "zero": 0.0,
    "one": 1.0,
    "penalty": -100.0,
    "causal": np.triu(np.full((2, 5), -100.0), 4),
}


def attention(inputs=INPUTS, constants=(), **changes):
    """A step of attention that avoids every pattern, but for the nodes that `changes` replace."""
    nodes = SOUND_ATTENTION | changes
    body = "\n".join(
        op if "=" in op.split("<")[0] else f"{name} = {op}" for name, op in nodes.items()
    )
    return make_graph(inputs, "float[2,4] audio", body, **CONSTANTS | dict(constants))


def rules(model):
    return {finding.rule: finding.fatal for finding in lint(model)}


@pytest.mark.parametrize("turn", ["Cos(freqs_in)", "Sin(freqs_in)"])
def test_sound_attention_has_no_findings(turn):
    assert lint(attention(turn=turn)) == []


@pytest.mark.parametrize(
    ("rule", "model"),
    [
        ("kv_concat", attention(keys="Concat<axis=0>(old, new)")),
        ("huge_mask", attention(constants={"penalty": -30000.0})),
        ("huge_mask", attention(constants={"causal": np.triu(np.full((2, 5), -np.inf), 4)})),
        ("mask_input", attention(f"{INPUTS}, float[2,5] seen", masked="Add(scores, seen)")),
        ("rotation_input", attention(f"{INPUTS}, float[2,4] rope_cos", new="Mul(x, rope_cos)")),
        ("raw_angle", attention(turn="angle = Mul(freqs_in, one) turn = Cos(angle)")),
        ("cache_flag", attention(excess="Sub(one, cache_valid)", bias="Mul(unfilled, causal)")),
        ("cache_reduction", attention(excess="top = ReduceMax(cache_in) excess = Sub(ages, top)")),
        ("resize", attention(turn='Resize(freqs_in, "", by)', constants={"by": [1.0, 1.0]})),
        ("int8", attention(turn="q = QuantizeLinear(x, one) turn = DequantizeLinear(q, one)")),
        ("implicit_axis", attention(turn="LayerNormalization(x, one)")),
        ("dynamic_shape", attention(INPUTS.replace("[2,4] x", "[frames,4] x"))),
    ],
)
def test_a_pattern_that_fails_on_boards_is_fatal(rule, model):
    assert rules(model) == {rule: True}


@pytest.mark.parametrize(("rule", "op"), [("sin", "Sin(x)"), ("torch_pattern", "Exp(freqs_in)")])
def test_a_pattern_that_is_slow_or_may_not_compile_is_a_warning(rule, op):
    assert rules(attention(turn=op)) == {rule: False}


def test_a_finding_names_its_first_place_and_counts_the_rest():
    model = attention()
    for node in model.graph.node[:3]:
        node.name = ""
    assert [str(finding) for finding in lint(model)] == [
        "the compiler needs a name on every node (at turn and 2 more)"
    ]


def test_a_convolution_may_concatenate_its_tail():
    body = "joined = Concat<axis=2>(cache_in, x) audio = Conv(joined, kernel)"
    inputs = "float[1,1,4] x, float[1,1,2] cache_in"
    assert lint(make_graph(inputs, "float[1,1,4] audio", body, kernel=np.ones((1, 1, 3)))) == []
