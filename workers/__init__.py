"""The board's side: a worker is a parent process and its slots, which render.

The parent   `worker` runs `consumer` (Celery), `waker` (wake-ups) and `heartbeat` (leases).
A slot       `slot` takes a lane from `scheduling`, and has `bundle` claim, render and commit.
Both         hold the same `spec`, made from the `config`, and talk through `ipc`.
A command    starts a worker of its own through `client` and `local`.
"""
