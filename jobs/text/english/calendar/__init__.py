"""Rules for dates, times and years."""
