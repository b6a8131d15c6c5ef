from selfright.cli import main

main()
