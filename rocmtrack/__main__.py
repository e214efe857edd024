from rocmtrack.cli import main

main()
