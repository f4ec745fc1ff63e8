"""Loading a route, and rendering segments with it."""
