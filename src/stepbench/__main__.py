from stepbench.cli import main

main()
