"""The commands. Each parses its options, calls the client and prints."""
