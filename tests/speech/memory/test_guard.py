import subprocess
import sys
import weakref

import pytest

from speechqueue.speech.engines.sessions import Session
from speechqueue.speech.errors import ModelError, RefusalError
from speechqueue.speech.memory import usage
from speechqueue.speech.memory.guard import GIB, Guard
from speechqueue.speech.memory.parts import MIB, Part
from support.speech import new_loader, on_npu, route, say

pytestmark = pytest.mark.usefixtures("host")

OTHER_SLOT = """
import pathlib, sys
from speechqueue.speech.memory import guard, parts, usage
usage.PROC = pathlib.Path(sys.argv[1])
slot = guard.Guard(0)
sys.stdin.readline()
try:
    slot.admit([parts.Part("model", None, 3 * guard.GIB)])
    print("admitted", flush=True)
except guard.RefusalError:
    print("refused", flush=True)
sys.stdin.read()
"""


def part(host_gib=0, npu_gib=0):
    return Part(object(), None, int(host_gib * GIB), int(npu_gib * GIB))


@pytest.fixture
def still(monkeypatch):
    """The process's own memory neither grows nor shrinks, so every figure is exact."""
    monkeypatch.setattr(usage, "rss_bytes", lambda: 100 * MIB)


def test_a_refusal_is_audio_cpps_sentence(host, still):
    host(29.88 * GIB)
    with pytest.raises(RefusalError) as refusal:
        Guard(27300 * MIB).admit([part(3.45)])
    assert str(refusal.value) == (
        "estimated 3.49 GiB + 27300 MiB headroom exceeds available host memory (29.88 GiB)"
    )


def test_a_refused_slot_holds_nothing(host):
    host(4 * GIB)
    refused = Guard(2 * GIB)
    with pytest.raises(RefusalError):
        refused.admit([part(3)])
    Guard(0).admit([part(3)])
    assert refused.estimated_bytes == 0


def test_of_three_processes_with_room_for_one_exactly_one_is_admitted_until_it_dies(host):
    host(5 * GIB)
    command, pipe = [sys.executable, "-c", OTHER_SLOT, usage.PROC], subprocess.PIPE
    slots = [subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) for _ in range(3)]
    try:
        for slot in slots:
            print(file=slot.stdin, flush=True)
        answers = sorted(slot.stdout.readline().strip() for slot in slots)
        assert answers == ["admitted", "refused", "refused"]
        with pytest.raises(RefusalError, match=r"available host memory \(1\.9\d GiB\)"):
            Guard(0).admit([part(3)])
    finally:
        for slot in slots:
            slot.kill()
            slot.communicate()
    Guard(0).admit([part(3)])


def test_memory_that_a_slot_has_spent_is_not_counted_twice(host, monkeypatch, still):
    host(7 * GIB)
    first = Guard(0)
    first.admit([part(3)])

    monkeypatch.setattr(usage, "rss_bytes", lambda: first.estimated_bytes)
    host(4 * GIB)
    first.report()

    Guard(0).admit([part(3)])
    with pytest.raises(RefusalError):
        Guard(0).admit([part(4)])


def test_all_slots_share_the_npus_address_space():
    first, second = Guard(0), Guard(0)
    first.admit([part(npu_gib=2)])
    with pytest.raises(RefusalError, match=r"2\.00 GiB .* 32-bit address space \(1\.75 GiB\)"):
        second.admit([part(npu_gib=2)])
    first.keep_only([])
    second.admit([part(npu_gib=2)])


def test_a_ledger_that_cannot_be_written_says_how_to_move_it(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEECHQUEUE_LEDGER_DIR", str(tmp_path / "missing"))
    with pytest.raises(ModelError, match="set SPEECHQUEUE_LEDGER_DIR"):
        Guard(0)


class TestControlGroups:
    """Each has a limit of 2 GiB with 1.5 used, of which 0.5 is cached files."""

    STAT = f"anon 1\n{{0}}active_file {128 * MIB}\n{{0}}inactive_file {384 * MIB}\n"
    V2 = {  # noqa: RUF012
        "memory.max": 2 * GIB,
        "memory.high": "max",
        "memory.current": 1536 * MIB,
        "memory.stat": STAT.format(""),
    }
    V1 = {  # noqa: RUF012
        "memory.limit_in_bytes": 2 * GIB,
        "memory.usage_in_bytes": 1536 * MIB,
        "memory.stat": STAT.format("total_"),
    }

    @pytest.mark.parametrize(
        ("own", "root", "kind", "groups"),
        [
            ("0::/", "/", "cgroup2 cgroup2 rw", {".": V2}),
            (
                "0::/",
                "/",
                "cgroup2 cgroup2 rw",
                {".": V2 | {"memory.max": "max", "memory.high": 2 * GIB}},
            ),
            (
                "0::/slice/unit",
                "/",
                "cgroup2 cgroup2 rw",
                {"slice": V2, "slice/unit": V2 | {"memory.max": "max"}},
            ),
            ("4:memory:/docker/a1", "/docker/a1", "cgroup cgroup rw,memory", {".": V1}),
        ],
        ids=["container", "memory.high", "a parent's limit", "version 1"],
    )
    def test_a_limit_counts_however_roomy_the_host(self, tmp_path, own, root, kind, groups):
        mount = tmp_path / "cgroup"
        (usage.PROC / "self/cgroup").write_text(f"{own}\n")
        (usage.PROC / "self/mountinfo").write_text(f"30 24 0:26 {root} {mount} rw - {kind}\n")
        for group, files in groups.items():
            (mount / group).mkdir(parents=True, exist_ok=True)
            for name, value in files.items():
                (mount / group / name).write_text(str(value))

        with pytest.raises(RefusalError, match=r"available host memory \(1\.00 GiB\)"):
            Guard(0).admit([part(1.5)])
        first = Guard(0)
        first.admit([part(0.6)])
        with pytest.raises(RefusalError):
            Guard(0).admit([part(0.6)])


def test_this_machines_own_files_are_understood(monkeypatch):
    monkeypatch.undo()
    assert all(pool.available_bytes > 0 for pool in usage.pools())
    assert usage.peak_rss_bytes() > 10 * MIB < usage.rss_bytes()


@pytest.mark.usefixtures("still")
class TestALoader:
    @pytest.fixture
    def routes(self, tiny_model, choir_model, step_file):
        """Their graphs are built. The first and the last share an acoustic model."""
        found = [
            route(tiny_model),
            route(choir_model),
            route(tiny_model, main=step_file(tiny_model, 16)),
        ]
        builder = new_loader()
        for each in found:
            builder.load(each, verify=True)
            builder.unload(each)
        return found

    def test_it_loads_nothing_before_it_is_refused(self, host, routes, monkeypatch):
        host(50 * MIB)
        monkeypatch.setattr(Session, "__init__", None)
        loader = new_loader()
        with pytest.raises(RefusalError):
            loader.load(routes[0], verify=True)
        assert (loader.loaded(), loader.estimated_bytes) == ([], 0)

    def test_the_reference_is_priced_only_for_work_that_is_verified(self, loader, routes):
        loader.load(routes[0], verify=False)
        price = loader.estimated_bytes
        loader.load(routes[0], verify=True)
        assert loader.estimated_bytes == price + routes[0].weights.reference().host_bytes

    def test_it_unloads_the_longest_idle_model_before_it_refuses(self, host, loader, routes):
        tiny, choir, engine = routes
        for each in (choir, tiny, choir, tiny):
            say(loader, each)
        host(loader.estimated_bytes - usage.rss_bytes() + MIB)

        say(loader, engine)

        assert loader.loaded() == [tiny, engine]

    @pytest.fixture
    def graphs(self, routes, monkeypatch):
        """The names of the graphs in memory, by their sessions."""
        alive, init = weakref.WeakKeyDictionary(), Session.__init__

        def note(session, path, *arguments, **options):
            init(session, path, *arguments, **options)
            alive[session] = path.stem

        monkeypatch.setattr(Session, "__init__", note)
        return alive

    def test_unloading_frees_every_graph_at_once(self, loader, routes, graphs):
        say(loader, routes[0])
        held_by_a_caller = loader.load(routes[0], verify=True)
        assert {"encoder", "flow", "reference"} <= set(graphs.values())

        loader.unload(routes[0])

        assert held_by_a_caller
        assert not graphs

    def test_beside_an_npu_engine_the_reference_is_loaded_only_for_a_check(
        self, loader, routes, graphs
    ):
        assert say(loader, on_npu(routes[2])).fidelity
        assert set(graphs.values()) == {"encoder", "flow", "b16"}
