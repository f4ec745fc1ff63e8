from speechqueue.cli import main

main()
