import json
import re

import pytest

from speechqueue.speech.errors import PlanError
from speechqueue.speech.plan import Plan, parse_plan

ROLES = {"main": "b64.rknn", "first": "b16.rknn", "window": "b64.rknn"}


@pytest.mark.parametrize("spell", [dict, json.dumps])
@pytest.mark.parametrize(
    ("component", "family"), [("speech_decoder", "qwen3_tts"), ("decoder", "piper_tts")]
)
def test_audio_cpps_plans_parse_as_an_object_or_a_string(spell, component, family):
    raw = spell({component: {"impl": "rknn", "artifacts": ROLES}})
    assert parse_plan(raw) == parse_plan(raw, family) == Plan("rknn", **ROLES, component=component)


@pytest.mark.parametrize(
    "raw",
    [
        {},
        {"decoder": {}},
        {"decoder": {"impl": "default", "backend": "cpu", "params": {}}},
        {"speech_decoder": {"impl": "ggml"}},
        {"duration_encoder": {"backend": "cpu"}, "duration_flows": {"impl": "ggml"}},
        {"decoder": {"artifacts": ROLES}},  # Engine files alone never select the NPU.
    ],
)
def test_these_keep_the_built_in_decoder(raw):
    assert parse_plan(raw) == Plan()


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ("{decoder", "the plan is not valid JSON"),
        ("[" * 100_000, "the plan is not valid JSON"),
        ("[]", "the plan: expected an object"),
        ('{"decoder": {}, "decoder": {}}', "decoder: given twice"),
        ({"decodr": {}}, "decodr: unknown component; did you mean 'decoder'?"),
        ({"decoder": {}, "speech_decoder": {}}, "speech_decoder: unknown component of piper_tts"),
        ({"decoder": "rknn"}, "decoder: expected an object"),
        ({"decoder": {"artefacts": {}}}, "decoder.artefacts: unknown field; did you mean"),
        ({"decoder": {"impl": "cuda"}}, "decoder.impl: unknown impl 'cuda'; expected one of"),
        ({"decoder": {"impl": ["rknn"]}}, "decoder.impl: unknown impl"),
        ({"decoder": {"backend": "vulkan"}}, "decoder.backend: only 'cpu' is valid"),
        ({"decoder": {"impl": "rknn", "backend": "cpu"}}, "decoder.backend: impl 'rknn' takes no"),
        ({"decoder": {"params": {"cores": 3}}}, "decoder.params.cores: unknown param"),
        ({"decoder": {"impl": "rknn"}}, "decoder.artifacts.main: missing"),
        ({"decoder": {"artifacts": ["a"]}}, "decoder.artifacts: expected an object"),
        ({"decoder": {"artifacts": {"last": "a"}}}, "decoder.artifacts.last: unknown role"),
        ({"decoder": {"artifacts": {"main": 7}}}, "decoder.artifacts.main: expected a file's path"),
        ({"decoder": {"artifacts": {"main": "a\0"}}}, "decoder.artifacts.main: expected a file's"),
        ({"decoder": {"artifacts": {"main": ["a"]}}}, "decoder.artifacts.main: expected a file's"),
        ({"vocoder": {"artifacts": {"main": []}}}, "vocoder.artifacts.main: expected a file's"),
        ({"vocoder": {"artifacts": {"main": ["a", 7]}}}, "vocoder.artifacts.main: expected a file"),
        ({"vocoder": {"artifacts": ROLES}}, "vocoder.artifacts.first: unknown role"),
        ({"duration_flows": {"impl": "rknn"}}, "duration_flows.impl: unknown impl 'rknn'"),
        ({"duration_flows": {"artifacts": ROLES}}, "duration_flows.artifacts.main: unknown role"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_names_its_field(raw, message):
    with pytest.raises(PlanError, match=f"^{re.escape(message)}"):
        parse_plan(raw)


def test_a_vocoder_that_cannot_step_takes_one_engine_or_several():
    def artifacts(main):
        return parse_plan({"vocoder": {"impl": "rknn", "artifacts": {"main": main}}}).artifacts

    assert artifacts("a") == artifacts(["a"]) == {"main": "a"}
    assert artifacts(["a", "b"]) == {"main": "a", "main[1]": "b"}


def test_a_plan_for_the_other_family_is_refused():
    with pytest.raises(PlanError, match="decoder: unknown component of qwen3_tts"):
        parse_plan({"decoder": {}}, "qwen3_tts")
