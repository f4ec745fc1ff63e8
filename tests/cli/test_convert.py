import signal

from support.npu import tiny_conversion
from support.services import eventually


def test_the_printed_plan_renders_when_pasted(cli, tiny_config):
    said = cli("convert", "tiny", "--codes-length", 8, "--output", "Sailor's é.onnx").stdout

    assert "B=8" in said
    with tiny_config.open("a") as file:
        file.write(f"[voices.pasted]\n{tiny_config.read_text().splitlines()[1]}\n")
        file.write(f"[voices.pasted.plans]\n{said.splitlines()[-1]}\n")
    cli("render", "--text", "Hello.", "--voice", "pasted", "--plan", "onnx", "--out", "out")
    [row] = cli.json("results")
    assert (row["state"], row["impl"], row["snr_db"] >= 90) == ("done", "onnx", True)


def test_an_engine_is_reported_and_has_its_graph_beside_it(cli, tiny_config, tmp_path):
    said = cli("convert", "tiny", "--target", "RK3588", "--output", "built/x.rknn").stdout

    assert sorted(path.name for path in (tmp_path / "built").iterdir()) == ["x.onnx", "x.rknn"]
    assert (tmp_path / "built/x.rknn").read_bytes().startswith(b"RKNN")
    labels = [line[:12].strip() for line in said.splitlines()[:7]]
    assert labels == ["step graph", "check", "lint", "engine", "simulator", "ops", "REGTASK"]
    assert said.splitlines()[-1].startswith("""npu = '{"decoder": {"impl": "rknn", """)


def test_a_chip_that_leaves_ops_to_the_cpu_gets_a_warning(cli, tiny_config):
    done = cli("convert", "tiny", "--target", "rk3566", "--codes-length", 8)
    assert "warning: on rk3566, the CPU runs " in done.stderr


def test_a_conversion_that_is_stopped_leaves_nothing(cli, tiny_config, tmp_path):
    process = cli.start("convert", "tiny", "--output", "built/x.rknn")
    eventually(lambda: list(tmp_path.glob("built/.*/.compiling-*/log")))

    process.send_signal(signal.SIGTERM)

    assert process.wait(60) == 130
    assert list((tmp_path / "built").iterdir()) == []
    assert "Traceback" not in process.log.read_text()


def test_a_second_set_up_installs_nothing(cli):
    done = cli("convert", "--setup")
    assert (done.stdout.startswith("the compiler is ready"), done.stderr) == (True, "")


def test_an_npu_plan_on_a_host_without_the_runtime_never_falls_back(
    cli, tmp_path, tmp_path_factory
):
    voice, engine = tiny_conversion(tmp_path_factory)
    (tmp_path / "npu.toml").write_text(
        f'[voices.v]\nmodel = "{voice}"\ndefault_plan = "npu"\n'
        f'plans.npu.decoder = {{ impl = "rknn", artifacts.main = "{engine}" }}'
    )

    said = cli(
        "render", "--text", "Hi.", "--voice", "v", "--config", "npu.toml", "--out", "o", code=1
    )

    assert "needs the package rknn-toolkit-lite2" in said.stderr
    assert [row["state"] for row in cli.json("results")] == ["queued"]
