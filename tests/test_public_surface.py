"""What is public stays, and nothing becomes public by accident.

After adding a public name on purpose, paste the lines that the failure shows, or write the whole
list again and check that its diff takes nothing away:

    PYTHONPATH=tests python -m support.public_surface > tests/public_surface.txt
"""

from pathlib import Path

import pytest

from support.public_surface import listing

PROMISED = Path(__file__).with_name("public_surface.txt").read_text().splitlines()


@pytest.fixture
def offered(tmp_path):
    return listing(tmp_path).splitlines()


def test_nothing_that_was_promised_has_gone_or_changed(offered):
    if gone := [line for line in PROMISED if line not in offered]:
        heading = "Users rely on these, but they are gone or have changed:"
        pytest.fail("\n  ".join([heading, *gone]), pytrace=False)


def test_nothing_is_public_that_has_not_been_listed(offered):
    if new := [line for line in offered if line not in PROMISED]:
        heading = "If these are to be public for good, add them to tests/public_surface.txt:"
        pytest.fail("\n  ".join([heading, *new]), pytrace=False)
