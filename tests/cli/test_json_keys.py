"""The keys of each command's `--json` are public. Later versions may add some, and drop none.

The records inside them are pinned with the rest of the surface, in tests/public_surface.txt.
"""

SUBMISSION = "batch jobs added changed unchanged segments warnings"


def assert_has(printed, keys):
    assert set(keys.split()) <= printed.keys()


def test_commands_on_a_batch(cli, tiny_config):
    text = "--text", "Hello.", "--voice", "tiny", "--batch", "b"

    assert_has(cli.json("render", *text, "--out", "out"), "batch submission status exported")
    assert_has(cli.json("submit", *text), SUBMISSION)
    assert_has(cli.json("submit", *text, "--wait"), f"{SUBMISSION} status")
    assert_has(
        cli.json("submit", *text, "--dry-run")[0], "id text segments title estimated_seconds"
    )
    assert_has(cli.json("status"), "counts batches workers")
    assert_has(cli.json("export", "b", "--out", "out"), "written skipped warnings")
    assert_has(cli.json("cancel", "b"), "cancelled")
    assert_has(cli.json("retry", "b"), "retried")
    assert_has(cli.json("delete", "b"), "deleted clips_freed")


def test_commands_on_a_host(cli, tiny_config):
    examined = cli.json("doctor")
    converted = cli.json("convert", "tiny", "--skip-rknn")

    assert_has(examined, "ok host checks")
    assert_has(examined["checks"][0], "name status detail fix")
    assert_has(converted, "graph engine codes_length target plan warnings graph_snr_db builds")
    assert_has(converted, "simulator_snr_db placement")
