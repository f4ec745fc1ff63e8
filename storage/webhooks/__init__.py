"""Webhooks' names, and their events from the end of a batch until they are delivered."""
