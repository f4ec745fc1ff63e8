"""deploy/settings.sh, which reads files of secrets and writes them for systemd."""

import subprocess

import pytest

from support.fresh_image import REPOSITORY


def parse(folder, contents, then='printf %s "${settings[A]}"'):
    (folder / "file").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    script = f'set -eu; source "$1"; read_settings file; {then}'
    command = ["bash", "-c", script, "test", REPOSITORY / "deploy/settings.sh"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize(
    ("contents", "value"),
    [
        ("A=b", "b"),
        ("\ufeffA=b\r\n", "b"),
        ("\ufeff# A=c\r\n\r\n; A=d\n  export A = 'b' \r\n", "b"),
        ("A=old\nA=new\n", "new"),
        ("A=\n", ""),
        ("A= # none\n", ""),
        ("A=b#c=d  # a comment\n", "b#c=d"),
        ("A=alloy=x echo=y\n", "alloy=x echo=y"),
        ('A="b # c" # d\n', "b # c"),
        ("A='$b \\ \"'\n", '$b \\ "'),
        (r'A="\"\\\$\`\n"', '"\\$`\\n'),
        (r"A=b\&c'd", "b&c'd"),
        ("A=$(touch ran)`touch ran`;&|<>*%s!é", "$(touch ran)`touch ran`;&|<>*%s!é"),
    ],
)
def test_a_value_is_text_and_survives_being_written(tmp_path, contents, value):
    assert parse(tmp_path, contents).stdout == value
    assert parse(tmp_path, parse(tmp_path, contents, "print_settings").stdout).stdout == value
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "line",
    ["sesame", "A='sesame", 'A="ses"ame', "A=sesame\\", "A[0]=sesame", "A=sesame".encode("utf-16")],
)
def test_a_bad_line_is_named_but_not_shown(tmp_path, line):
    done = parse(tmp_path, b"# First.\n" + (line if isinstance(line, bytes) else line.encode()))
    assert (done.returncode, "line 2 of file" in done.stderr) == (1, True)
    assert "ses" not in (done.stdout + done.stderr).replace("backslashes", "")
