"""Tab, pressed in the real shells, which are set up as the manual says."""

import os
import pty
import re
import select
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support import queue
from support.services import find_program, free_port

MANUAL = (Path(__file__).parents[2] / "docs/usage.md").read_text()
PROMPT = "ready>"
SHELLS = {
    "bash": (".bashrc", f"PS1='{PROMPT}'"),
    "zsh": (".zshrc", f"PS1='{PROMPT}'; bindkey -e; autoload -Uz compinit; compinit -u"),
    "fish": (".config/fish/config.fish", f"function fish_prompt; echo '{PROMPT}'; end"),
}
LINES = {
    "ren": ["render"],
    "voices a": ["voices", "add"],
    "render --min-s": ["render", "--min-snr-db"],
    "render --mode st": ["render", "--mode", "streaming"],
    "render --text 'Mind the gap' --format fl": [
        "render",
        "--text",
        "Mind the gap",
        "--format",
        "flac",
    ],
    "render Sail": ["render", "Sailor's Tale.txt"],
    "render --out fo": ["render", "--out", "folder/"],
    "worker --config fol": ["worker", "--config", "folder/"],
    "status me": ["status", "menu/2026"],
    "status tw": ["status", "tw"],
    "submit --voice na": ["submit", "--voice", "narrator"],
}


class Shell:
    def __init__(self, name, home):
        file, own_lines = SHELLS[name]
        line = re.search(rf"\| {name} \| `~/{re.escape(file)}`.*?\| `(.*)` \|", MANUAL)[1]
        (home / file).parent.mkdir(parents=True, exist_ok=True)
        (home / file).write_text(own_lines + "\n" + line.replace(r"\|", "|") + "\n")
        # Or fish, on its first start, would leave a program reading every manual page.
        (home / ".local/share/fish/generated_completions").mkdir(parents=True)
        self._home = home
        self._terminal, other_end = pty.openpty()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", find_program(name), "-i"],
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            cwd=home,
            env={
                "HOME": str(home),
                "TERM": "dumb",
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "SPEECHQUEUE_DATABASE_URL": os.environ["SPEECHQUEUE_DATABASE_URL"],
            },
        )
        os.close(other_end)
        self._read_until(PROMPT)

    def complete(self, typed):
        """The words after Tab. Ctrl-A and Ctrl-E then turn the line into one that prints them."""
        keys = f"speechqueue {typed}\t\x01printf '%s\\n' \x05 > words; echo fini''shed\r"
        os.write(self._terminal, keys.encode())
        shown = self._read_until(f"finished.*{PROMPT}")
        assert "Traceback" not in shown
        return (self._home / "words").read_text().splitlines()[1:]

    def _read_until(self, pattern):
        shown = ""
        while not re.search(pattern, shown, re.DOTALL):
            assert select.select([self._terminal], [], [], 120)[0], shown
            shown += os.read(self._terminal, 4096).decode(errors="replace")
        return shown

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_commands_flags_choices_paths_and_names(name, tmp_path, cli, tiny_model):
    (tmp_path / "Sailor's Tale.txt").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "form.txt").touch()
    cli("voices", "add", "narrator", "--model", tiny_model)
    with closing(queue.open_database(os.environ["SPEECHQUEUE_DATABASE_URL"])) as db:
        for batch in ("menu/2026", "home", "two words"):
            queue.queue(db, queue.job("j"), batch=batch)

    with closing(Shell(name, tmp_path)) as shell:
        found = {typed: shell.complete(typed) for typed in LINES}

    if name == "zsh":  # It takes a folder's slash back when no more of the path follows.
        assert found == {t: [w.removesuffix("/") for w in words] for t, words in LINES.items()}
    else:
        assert found == LINES


@pytest.mark.parametrize("url", ["sqlite:///{}/new/q.db", "postgresql://127.0.0.1:{1}/q", "what"])
def test_with_no_database_tab_offers_no_names_says_nothing_and_makes_none(cli, tmp_path, url):
    asked = {"_SPEECHQUEUE_COMPLETE": "bash_complete", "COMP_WORDS": "speechqueue status"}
    url = url.format(tmp_path, free_port())
    done = cli(env=os.environ | asked | {"COMP_CWORD": "2", "SPEECHQUEUE_DATABASE_URL": url})
    assert (done.stdout.strip(), done.stderr, list(tmp_path.iterdir())) == ("", "", [])
