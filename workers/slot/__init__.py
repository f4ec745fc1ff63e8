"""A worker's child process: it chooses a lane, claims a bundle, renders it and commits."""
