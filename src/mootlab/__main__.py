from mootlab.cli import main

main()
