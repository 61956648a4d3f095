"""Gives the manual's site the layout of the repository, so that the same links work in both.

MkDocs runs this file. README.md becomes the home page.
"""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
PATTERNS = (
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "docs/**/*.*",
    "configs/*/README.md",
    "configs/*/paper.yml",
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    names = sorted(path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern))
    ours = [File(name, str(ROOT), config.site_dir, config.use_directory_urls) for name in names]
    return Files([*of_theme, *ours])
