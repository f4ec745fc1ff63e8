"""The records and errors that every other folder shares. It imports no other part of ours."""
