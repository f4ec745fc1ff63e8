from speechqueue.speech.families import open_weights
from speechqueue.speech.memory.parts import Slot
from speechqueue.speech.records import Model, Utterance
from support import qwen
from support.damage import flip_bytes


def test_qwen_damaged_graphs_and_recordings_are_rebuilt(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_CACHE_DIR", str(tmp_path))
    weights = open_weights(Model(str(qwen.checkpoint()), "fp32"))

    def speak():
        talker = weights.acoustic()[0].load(Slot())
        [outcome] = qwen.generate(talker, [Utterance("Hi.", clone=qwen.clip(None))])
        step = weights.decoder().load(Slot())
        audio, _ = step.run(weights.sample_frames(step.size)[0], None, None, True)
        return outcome.frames, audio.tobytes()

    sound = speak()
    for name in ("talker.weights", "decoder.weights", "clone.npz"):
        flip_bytes(next(tmp_path.rglob(name)))

    assert speak() == sound
