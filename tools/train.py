"""The same as `mmhen train`."""

import sys

from mmhen.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
