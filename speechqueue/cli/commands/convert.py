"""The `convert` command, which builds a voice's decoder into an NPU engine."""

import json
import signal
from pathlib import Path
from typing import TYPE_CHECKING

import click

from speechqueue.cli import options
from speechqueue.cli.commands.publish import describe
from speechqueue.cli.completion import voice_names
from speechqueue.cli.options import PATH, option, switch
from speechqueue.cli.output import print_json, say, warn
from speechqueue.cli.sections import SectionCommand
from speechqueue.domain.wording import count
from speechqueue.jobs.remote import refuse_remote

if TYPE_CHECKING:
    from speechqueue.workers.converting import Built, Conversion


@click.command(cls=SectionCommand)
@click.argument(
    "voice",
    required=False,
    help="A configured voice, a hub name or a path.",
    shell_complete=voice_names,
)
@option(
    "--codes-length",
    "B",
    "The frames in a step, from 1 to 1024 (default: 64). Repeat it for Kokoro.",
    type=click.IntRange(1, 1024),
    multiple=True,
)
@option("--target", "CHIP", "The chip to compile for (default: rk3588).", default="rk3588")
@option(
    "--output",
    "FILE",
    "X.rknn also writes X.onnx; X.onnx is the step graph alone (default: VOICE-b64.rknn).",
    type=PATH,
)
@option("--onnx", "FILE", "Compile this step graph, not a new one.", type=PATH)
@switch("--skip-rknn", "Write and check the step graph, and stop.")
@option("--publish", "NAME", "Publish the engine as this plan, for every worker.", "plan")
@switch("--setup", "Install Rockchip's compiler, and stop. It needs no VOICE.")
@options.config
@options.json
def convert(
    voice: str | None,
    codes_length: tuple[int, ...],
    target: str,
    output: Path | None,
    onnx: Path | None,
    skip_rknn: bool,
    plan: str | None,
    setup: bool,
    config: Path | None,
    as_json: bool,
) -> None:
    """Build a voice's decoder into an engine for the NPU.

    It checks the engine against a whole decode, and publishes it or prints a plan to paste into a
    configuration.

    Kokoro gets an engine for each length, from 32 to 400 frames: by default 96, 176, 272 and 400.
    With several, each file's name gains its length, as in X-b96.rknn.
    """
    from speechqueue.jobs.settings import Settings
    from speechqueue.workers.config import load_config
    from speechqueue.workers.converting import ConvertOptions, convert_voice, set_up_compiler

    if setup and plan is not None:
        raise click.UsageError("--setup only installs the compiler; run it first, by itself.")
    if setup:
        python = set_up_compiler()
        print_json({"python": python}) if as_json else say(f"the compiler is ready: {python}")
        return
    if voice is None:
        raise click.UsageError("Name a VOICE, or give --setup.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that temporary files go.
    asked = ConvertOptions(codes_length, target.lower(), output, onnx, skip_rknn)
    settings = Settings.load(config=config)
    if plan is None:
        conversion = convert_voice(voice, load_config(settings.config), asked, warn)
    else:
        from speechqueue.workers.published.converting import convert_and_publish

        refuse_remote()
        conversion = convert_and_publish(voice, plan, settings, asked, warn)
    print_json(conversion.report()) if as_json else _show(conversion)


def _show(conversion: "Conversion") -> None:
    for built in conversion.builds:
        _show_build(built)
        say("")
    longest = conversion.builds[-1]
    if longest.cpu_warning:
        warn(f"warning: {longest.cpu_warning}")
    if conversion.publication:
        say(describe(conversion.publication))
        return
    say("Paste this among the voice's plans, with each file's path on the worker:")
    name = "npu" if longest.spec.engine else "onnx"
    # Inside a TOML literal string, only JSON's own escape can stand for an apostrophe.
    plan = json.dumps(conversion.plan, ensure_ascii=False).replace("'", "\\u0027")
    say(f"{name} = '{plan}'")


def _show_build(built: "Built") -> None:
    spec, result = built.spec, built.result
    say(f"step graph  {spec.graph}, B={spec.size}")
    say(f"check       {result.graph_snr_db:.1f} dB against a whole decode")
    for line in result.warnings or ["none of the patterns known to fail on boards"]:
        say(f"lint        {line}")
    if placement := result.placement:
        on_cpu = ", ".join(f"{number} {op}" for op, number in placement.cpu_ops.items())
        say(f"engine      {spec.engine}, fp16 for {spec.target}")
        say(f"simulator   {result.simulator_snr_db:.1f} dB against a whole decode")
        say(f"ops         {placement.npu_ops} on the NPU; on the CPU: {on_cpu or 'none'}")
        say(f"REGTASK     {count(placement.regtask_lines, 'line')}")
