"""The same as `mmhen predict`."""

import sys

from mmhen.cli import main

if __name__ == "__main__":
    main(["predict", *sys.argv[1:]])
