from speechqueue.jobs.export.archive import zip_batch as zip_batch
