"""Sending events to the operator's webhooks. A URL may hold a secret, so no message has one."""
