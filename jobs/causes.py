from speechqueue.jobs.failures import group_failures

group_by_cause = group_failures
