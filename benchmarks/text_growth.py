"""How the time to split a text grows with its size, and how long other threads must wait.

Usage: python benchmarks/text_growth.py [CHARACTERS [NAME ...]]

Each text is one paragraph, prepared at a tenth of CHARACTERS (the limit, by default) and in full.
All times are the CPU time of the preparing thread, so a busy machine changes them little.
"""

import sys
import threading
import time

from speechqueue.domain.options import DEFAULTS
from speechqueue.domain.voices import Voice
from speechqueue.jobs.text.script import prepare

TEXTS = {
    "chinese-lines": ("zh", "今天天气很好，我们去公园散步。\n"),
    "chinese-no-stops": ("zh", "今天天气很好我们去公园散步"),
    "japanese-quotes": ("ja", "「今日は晴れです。」と彼は言った。"),
    "thai-no-stops": ("th", "วันนี้อากาศดีเราไปเดินเล่น"),
    "arabic": ("ar", "الطقس جميل اليوم، أين الحديقة؟ "),
    "hindi": ("hi", "आज मौसम अच्छा है। "),
    "russian": ("ru", "«Сегодня тепло», сказал А. Петров. "),
    "english": ("en", "“It is warm,” said Dr. Lee, and paid $5.50 for the ferry. "),
    "english-no-stops": ("en", "the ferry left at 9:05 with 12 crates and a well-fed cat "),
    "english-no-spaces": ("en", "ferry"),
}


def measure(language, unit, characters):
    """The seconds that `prepare` takes, and the longest that it keeps the GIL."""
    text = unit * (characters // len(unit))
    voice = Voice("v", "piper_tts", language, 400, packs_sentences=False, has_phonemiser=True)
    clock, done, ticks = time.pthread_getcpuclockid(threading.get_ident()), threading.Event(), []

    def tick():
        while not done.wait(0.005):
            ticks.append(time.clock_gettime(clock))

    ticker = threading.Thread(target=tick)
    ticker.start()
    start = time.clock_gettime(clock)
    prepare(text, DEFAULTS, voice)
    end = time.clock_gettime(clock)
    done.set()
    ticker.join()
    return end - start, max(b - a for a, b in zip([start, *ticks], [*ticks, end], strict=True))


def main(characters=2_000_000, *names):
    print(f"{'text':18} {'a tenth':>9} {'in full':>9} {'ratio':>6} {'longest hold':>13}")
    for name in names or TEXTS:
        measure(*TEXTS[name], 1000)  # to compile the patterns
        small, _ = measure(*TEXTS[name], int(characters) // 10)
        large, hold = measure(*TEXTS[name], int(characters))
        print(f"{name:18} {small:7.2f} s {large:7.2f} s {large / small:6.1f} {hold:11.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
