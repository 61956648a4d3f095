"""The process that `background.start_teaching` starts. Its one argument is the teaching folder."""

import sys
from pathlib import Path

from mmhen.errors import InputError
from mmhen.jobs.output_folder import OutputFolder
from mmhen.teach.birds.folder import TEACHING, TeachingFolder
from mmhen.teach.birds.teaching import reporting, teach

if __name__ == "__main__":
    folder = TeachingFolder(Path(sys.argv[1]))
    try:
        with reporting(folder), OutputFolder(folder.path, TEACHING, resume=True) as output:
            teach(output)
    except InputError:
        sys.exit(2)
