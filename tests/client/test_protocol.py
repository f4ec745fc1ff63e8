"""A client of an earlier release works with this server, unless the protocol's version changes."""

from pathlib import Path

from support.protocol import describe

RECORDED = set((Path(__file__).parent / "protocol.txt").read_text().splitlines())


def test_nothing_that_an_earlier_client_uses_is_gone():
    assert RECORDED - describe() == set()


def test_nothing_new_is_required_of_an_earlier_client():
    known = {line.split(".")[0] for line in RECORDED if line.startswith("send")}
    added = (line for line in describe() - RECORDED if line.split(".")[0] in known)
    assert [line for line in added if not line.endswith("?")] == []
