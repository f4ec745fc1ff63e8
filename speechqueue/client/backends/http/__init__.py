"""The back end that works through a server, and the protocol that the two speak."""
