from jobferry.cli import main

main()
