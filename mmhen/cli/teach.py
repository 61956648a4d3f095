from mmhen.cli.group import LazyGroup
from mmhen.cli.tasks import COMMANDS

_LESSONS = {name.removeprefix("teach "): text for name, text in COMMANDS.items() if name.startswith("teach ")}

_HELP = """Teach a model from a few examples of your own.

\b
Example:
  mmhen teach birds pen1.mp4 --out work_dirs/hens
"""

command = LazyGroup(sections={"Commands": _LESSONS}, module_prefix="teach_", help=_HELP)
