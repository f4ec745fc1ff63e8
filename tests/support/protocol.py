"""What a remote client sends and reads, a line each. Run it to write tests/client/protocol.txt."""

from speechqueue.client.backends.http.backend import CALLS
from speechqueue.client.backends.http.protocol import VERSION


def _fields(direction, owner, record):
    required = record.get("required", ())
    return {f"{direction} {owner}.{f}{'?' * (f not in required)}" for f in record["properties"]}


def describe():
    """`?` marks a field that may be left out."""
    lines = {f"version {VERSION}"}
    for name, call in CALLS.items():
        sent, read = call.arguments_type.json_schema(), call.result_type.json_schema()
        lines |= {f"call {name}", *_fields("send", name, sent)}
        for direction, schema in (("send", sent), ("read", read)):
            for title, record in schema.get("$defs", {}).items():
                lines |= _fields(direction, title, record) if "properties" in record else set()
    return lines


if __name__ == "__main__":
    print(*sorted(describe()), sep="\n")
