from speechqueue.domain.voices import Model
from speechqueue.speech.families import open_weights
from speechqueue.speech.memory.parts import LoadOptions
from support import qwen
from support.damage import flip_bytes
from support.speech import saying


def test_qwen_damaged_graphs_and_recordings_are_rebuilt(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path))
    weights = open_weights(Model(str(qwen.checkpoint()), "fp32"))

    def speak():
        talker = weights.acoustic()[0].load(LoadOptions())
        [outcome] = qwen.generate(talker, [saying("Hi.", recording=qwen.clip(None))])
        step = weights.decoder().load(LoadOptions())
        audio, _ = step.run(weights.sample_frames(step.size)[0], None, None, True)
        return outcome.frames, audio.tobytes()

    sound = speak()
    for name in ("talker.weights", "decoder.weights", "clone.npz"):
        flip_bytes(next(tmp_path.rglob(name)))

    assert speak() == sound
