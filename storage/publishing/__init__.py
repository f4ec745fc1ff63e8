"""What is published for workers to fetch: the files, their versions, and how plans checked out."""
