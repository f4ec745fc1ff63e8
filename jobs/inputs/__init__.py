"""From users' files to requests. Start reading at `reader.read_inputs`."""
