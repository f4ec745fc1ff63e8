"""A worker's supervisor: it runs Celery, renews leases, reports, and kills hung slots."""
