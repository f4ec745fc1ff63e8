"""Takes the manual's picture of the monitor, while real workers render a book for some minutes.

PYTHONPATH=tests python -m support.screenshot BOOK.txt docs/monitor.png
"""

import os
import re
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from speechqueue import Client
from support.commands import Cli
from support.remote import TOKEN
from support.server import Site, chromium, sign_in, start_server
from support.services import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
MINUTES = 4
WORKERS = {
    "study": 'voices.narrator.model = "en_US-ljspeech-medium"',
    "annex": 'min_free_memory_mb = 64000\nvoices.cori.model = "en_GB-cori-high"',
}


def main(book, picture, folder):
    os.environ["SPEECHQUEUE_DATABASE_URL"] = f"sqlite:///{folder}/queue.db"
    os.environ["SPEECHQUEUE_TOKEN"] = TOKEN
    with closing(Cli(folder)) as cli, Client() as client, chromium() as browser:
        site = Site(start_server(cli).url)
        for name, config in WORKERS.items():
            (folder / name).write_text(config)
            cli.start("worker", "--name", name, "--config", name, "--slots", 1)
        eventually(lambda: sum(bool(w.slots) for w in client.status().workers) == len(WORKERS))
        urgent = {"voice": "narrator", "priority": 1}
        client.submit(EXAMPLES / "prompts.csv", batch="phone-menu", **urgent)
        client.submit(
            EXAMPLES / "recipes/commands.csv", batch="wake-words", each="seed=0..9", **urgent
        )
        client.submit(
            ["The library closes at six.", "Mind the step."], batch="notices", voice="cori"
        )
        chapters = re.split(r"(?m)^(?=CHAPTER )", book.read_text(encoding="utf-8-sig"))[1:]
        client.submit(chapters, batch="the-book", voice="narrator")
        time.sleep(60 * MINUTES)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        sign_in(page, site, TOKEN)
        page.screenshot(path=picture, full_page=True)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), sys.argv[2], Path(temporary))
