from speechqueue.workers.speech.child_process import run_in_child

run_apart = run_in_child
