"""The state machine: claiming segments, committing clips, and changing batches."""
