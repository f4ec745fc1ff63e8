"""Finding, checking and cloning the voices that jobs name."""
