"""Kokoro's graphs: those cut from its export, and the masked one that engines are built from."""
