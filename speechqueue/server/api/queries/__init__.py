"""The query parameters that several routes share, and refusing those that none takes."""
