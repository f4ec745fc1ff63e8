"""From requests to stored jobs."""
