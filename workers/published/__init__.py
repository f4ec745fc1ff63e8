"""Published models and plans: storing them, and how a worker fetches, checks and chooses them."""
