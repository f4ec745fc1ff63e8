"""The Python client, through which the commands and the server also reach the queue."""
