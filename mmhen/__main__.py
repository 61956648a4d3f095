from mmhen.cli import main

main()
