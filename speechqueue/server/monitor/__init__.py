"""The pages and forms for a browser."""
