from gqt_runner.cli import main

main()
