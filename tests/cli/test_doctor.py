import json

import onnx
import pytest

from support.npu import tiny_conversion
from support.services import free_port


@pytest.fixture
def configure(monkeypatch, tmp_path, tmp_path_factory):
    """Serve the converted tiny voice as `v`, with plans given as `(impl, {role: path})`."""
    voice, _ = tiny_conversion(tmp_path_factory)

    def write(settings="", **plans):
        lines = [settings, "[voices.v]", f'model = "{voice}"']
        for name, (impl, artifacts) in plans.items():
            plan = {"decoder": {"impl": impl, "artifacts": artifacts}}
            lines.append(f"plans.{name} = '{json.dumps(plan, default=str)}'")
        (tmp_path / "worker.toml").write_text("\n".join(lines))
        monkeypatch.setenv("SPEECHQUEUE_CONFIG", str(tmp_path / "worker.toml"))

    return write


def by_name(report):
    for check in report["checks"]:
        assert bool(check["fix"]) == (check["status"] in ("failed", "warning"))
    return {check["name"]: check for check in report["checks"]}


def failures(report):
    return {name: c["detail"] for name, c in by_name(report).items() if c["status"] == "failed"}


def test_a_sound_fleet_host_passes_and_shows_no_password(cli, fleet, broker, configure):
    configure(graphs=("onnx", {"main": "tiny.onnx", "window": "./tiny.onnx"}))

    report = cli.json("doctor")

    checks = by_name(report)
    assert (report["ok"], failures(report)) == (True, {})
    assert [name for name in checks if name.startswith("engine")] == ["engine v/graphs/main"]
    assert checks["engine v/graphs/main"]["snr_db"] >= 90
    assert checks["database"]["detail"].startswith("postgresql")
    assert "sesame" not in str(report)
    assert broker.password not in str(report)


def test_every_failure_is_reported_with_its_fix(cli, monkeypatch, tmp_path):
    (tmp_path / "worker.toml").write_text("slot = 3")
    address = f"sesame@127.0.0.1:{free_port()}"
    monkeypatch.setenv("SPEECHQUEUE_DATABASE_URL", f"postgresql://me:{address}/queue")
    monkeypatch.setenv("SPEECHQUEUE_BROKER_URL", f"redis://:{address}/0")

    said = cli("doctor", "--config", "worker.toml", code=1).stdout

    failed = [line.split()[1] for line in said.splitlines() if line.startswith("failed")]
    assert failed == ["configuration:", "database:", "broker:"]
    assert said.count(" fix: ") == 3
    assert "sesame" not in said


def test_each_plan_is_judged_alone(cli, configure, tmp_path, tmp_path_factory):
    _, engine = tiny_conversion(tmp_path_factory)
    model = onnx.load(engine.with_suffix(".onnx"))
    next(node for node in model.graph.node if node.op_type == "LeakyRelu").attribute[0].f = 0.2
    onnx.save(model, tmp_path / "bent.onnx")
    configure(
        gone=("onnx", {"main": "gone.onnx"}),
        bent=("onnx", {"main": tmp_path / "bent.onnx"}),
        npu=("rknn", {"main": engine}),
        cpu=("default", {}),
    )

    report = cli.json("doctor", code=1)

    failed = failures(report)
    assert "cannot open model" in failed["plan v/gone"]
    assert "(floor 80)" in failed["engine v/bent/main"]
    assert "needs the package rknn-toolkit-lite2" in failed["plan v/npu"]
    assert {"soc", "library", "package"} < failed.keys()
    assert by_name(report)["plan v/cpu"]["status"] == "ok"


def test_a_host_without_room_loads_nothing(cli, configure):
    configure("min_free_memory_mb = 99999999", graphs=("onnx", {"main": "tiny.onnx"}))
    report = cli.json("doctor", code=1)
    assert list(failures(report)) == ["memory", "plan v/graphs"]
    assert "engine v/graphs/main" not in by_name(report)
