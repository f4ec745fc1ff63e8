"""A worker's parent process: it runs Celery, renews leases, reports, and kills hung slots."""
