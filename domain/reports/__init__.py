"""What the queue reports to its users: results, status and running totals."""
