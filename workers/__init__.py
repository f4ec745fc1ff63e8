"""The board's side. A worker is a supervisor process and its slots, which render."""
