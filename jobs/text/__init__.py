"""From a job's text to its segments. Start reading at `script.prepare`."""
