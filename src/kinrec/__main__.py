from kinrec.cli import main

main()
