"""Responses that are streamed, or downloaded by range."""
