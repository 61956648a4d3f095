"""The same as `mmhen test`."""

import sys

from mmhen.cli import main

if __name__ == "__main__":
    main(["test", *sys.argv[1:]])
