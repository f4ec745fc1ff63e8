"""Rules for amounts: money, measures, fractions and formulas."""
