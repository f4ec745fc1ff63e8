"""Reading the state of the queue, and waiting for it to change."""
