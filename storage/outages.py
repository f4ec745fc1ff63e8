from speechqueue.storage.failed_engines import take_out

__all__ = ["take_out"]
