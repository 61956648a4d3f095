from mmhen.cli.group import LazyGroup

LESSONS = {
    "birds": "Make a model that finds your own birds, from about ten birds that you mark.",
    "behaviours": "Make a classifier of behaviour from short clips.",
}
"""Each is in the module `teach_NAME`."""

_HELP = """Teach a model from a few examples of your own.

\b
Example:
  mmhen teach birds pen1.mp4 --out work_dirs/hens
"""

command = LazyGroup(summaries=LESSONS, module_prefix="teach_", help=_HELP)
