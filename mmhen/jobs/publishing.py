"""Moving new results into their folder, without touching a file that a person added or changed."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path, PurePosixPath

from mmhen.errors import InputError, Problem
from mmhen.io.atomic import PARTIAL, move, remove_file
from mmhen.io.digest import file_digest
from mmhen.io.files import visible_files
from mmhen.io.image import IMAGE_SUFFIXES
from mmhen.io.names import fold_case
from mmhen.jobs.manifest import HIDDEN, UNVERIFIED, FolderKind, Manifest, Pending, is_ours
from mmhen.progress import notice

_LABEL_SUFFIXES = (".json", ".csv", ".xml", ".txt")
_IMAGE_SUFFIX = re.compile("|".join(re.escape(suffix) + r"(?![a-z])" for suffix in IMAGE_SUFFIXES).encode())
_IN_A_NAME = re.compile(rb"[a-z0-9_]")
_SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")


def is_litter(path: Path) -> bool:
    """Half a file, or the system's own. On a memory stick, macOS keeps a "._" file beside each file."""
    return path.name in _SYSTEM_FILES or path.name.startswith((PARTIAL, "._"))


def user_file_problem(path: Path) -> Problem:
    cause = (
        "was added or changed outside mmhen, so it is not replaced. Move or rename it, and run the command "
        "again."
    )
    return Problem(cause, code="user_file", path=path)


def is_editable(name: str, kind: FolderKind) -> bool:
    return any(map(PurePosixPath(name).match, kind.editable))


def plan(folder: Path, kind: FolderKind, manifest: Manifest, source: Path) -> dict[str, str]:
    """The digests of the new results in `source`, by name. Refuses if a person's file is in the way."""
    paths = (path for path in source.rglob("*") if path.is_file() and not is_litter(path))
    files = {path.relative_to(source).as_posix(): file_digest(path) for path in sorted(paths)}
    recorded = {fold_case(name): name for name in manifest.files}
    problems = []
    for name, digest in list(files.items()):
        if blocker := _file_in_place_of_folder(folder, name):
            problems.append(user_file_problem(blocker))
        elif not _is_in_the_way(folder, name, digest, kind, manifest, recorded):
            continue
        elif is_editable(name, kind):
            others = (_name_beside(name, number) for number in count(1))
            other = next(
                one for one in others if not _is_in_the_way(folder, one, digest, kind, manifest, recorded)
            )
            move(source / name, source / other)
            files[other] = files.pop(name)
            if other not in manifest.files:
                notice(f"{folder / name} may contain your work, so it was kept. The new version is {other}.")
        else:
            problems.append(user_file_problem(folder / name))
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return files


def _name_beside(name: str, number: int) -> str:
    path = PurePosixPath(name)
    return str(path.with_suffix(f".new{number if number > 1 else ''}{path.suffix}"))


def _file_in_place_of_folder(folder: Path, name: str) -> Path | None:
    parents = (folder / parent for parent in PurePosixPath(name).parents[:-1])
    return next((parent for parent in parents if os.path.lexists(parent) and not parent.is_dir()), None)


def _is_in_the_way(
    folder: Path, name: str, digest: str, kind: FolderKind, manifest: Manifest, recorded: dict[str, str]
) -> bool:
    path = folder / name
    if not os.path.lexists(path):
        return False
    # Windows and macOS take A.png and a.png for one file.
    namesake = recorded.get(fold_case(name), name)
    if name not in manifest.files and path.exists() and (folder / namesake).exists():
        name = namesake if path.samefile(folder / namesake) else name
    earlier = manifest.files.get(name)
    # A person's change to a result that has not changed on our side still holds.
    if earlier == digest:
        return False
    if is_ours(folder, name, earlier) and not (earlier == UNVERIFIED and is_editable(name, kind)):
        return False
    return file_digest(path) != digest


def check_labelled_images(
    folder: Path, manifest: Manifest, files: dict[str, str], others: Sequence[Path]
) -> None:
    """Refuse to delete or change an image that a person's label file, here or in `others`, refers to."""
    images = [name for name in manifest.files if PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES]
    doomed = [folder / name for name in images if file_digest(folder / name) not in ("", files.get(name))]
    if not doomed:
        return
    by_stem = {image.with_suffix(""): image for image in doomed}
    by_name = {form.lower().encode(errors="replace"): image for image in doomed for form in _spellings(image)}
    for path in _label_files(folder, manifest, others):
        if image := by_stem.get(path.with_suffix("")) or _first_named(path, by_name):
            raise InputError(
                f"contains labels for {image.name}, which would be deleted or changed. Choose another "
                "folder for the output.",
                code="user_file",
                path=path,
            )


def _spellings(image: Path) -> tuple[str, str]:
    return image.name, json.dumps(image.name)[1:-1]


def _label_files(folder: Path, manifest: Manifest, others: Sequence[Path]) -> Iterator[Path]:
    within = (path for place in (folder, *others) for path in visible_files(place))
    # A VIA project is often saved beside its folder of images, under the name that VIA offers.
    beside = (path for place in others for path in place.absolute().parent.glob("*[vV][iI][aA]*"))
    for path in dict.fromkeys(chain(within, beside)):
        name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else ""
        may_hold_labels = path.suffix.lower() in _LABEL_SUFFIXES and path.is_file()
        if may_hold_labels and not is_ours(folder, name, manifest.files.get(name)):
            yield path


def _first_named(label_file: Path, by_name: dict[bytes, Path]) -> Path | None:
    content = label_file.read_bytes().decode(errors="replace").lower().encode()
    lengths = set(map(len, by_name))
    ends = (match.end() for match in _IMAGE_SUFFIX.finditer(content))
    spans = ((max(0, end - length), end) for end in ends for length in lengths)
    # 11.jpg and cam_1.jpg do not name 1.jpg.
    names = (content[start:end] for start, end in spans if not _IN_A_NAME.match(content[start - 1 : start]))
    return next((by_name[name] for name in names if name in by_name), None)


def carry_out(folder: Path, kind: FolderKind, manifest: Manifest, pending: Pending) -> None:
    """Move the pending results into place, and record them. It may be cut short and repeated."""
    source = folder / HIDDEN / pending.source
    arriving = {name for name in pending.files if (source / name).is_file()}
    if pending.replace_all:
        # All old results go before a new one comes, so that the folder never holds a mix of the two.
        leaving = [name for name in manifest.files if name in arriving or name not in pending.files]
        remove_results(folder, kind, manifest.files, sorted(leaving, key=lambda name: name != kind.marker))
    for name in sorted(arriving, key=lambda name: (name == kind.marker, name)):
        target = folder / name
        if manifest.files.get(name) == UNVERIFIED:
            remove_results(folder, kind, manifest.files, [name])
        if not os.path.lexists(target) or is_ours(folder, name, manifest.files.get(name)):
            target.parent.mkdir(parents=True, exist_ok=True)
            move(source / name, target)
    manifest.files = pending.files if pending.replace_all else manifest.files | pending.files
    manifest.result = pending.result
    manifest.pending = None
    manifest.write(folder)


def remove_results(folder: Path, kind: FolderKind, digests: dict[str, str], names: Iterable[str]) -> None:
    """Remove those of the named files that are as mmhen wrote them, and the folders that this empties."""
    shelters = (folder / HIDDEN / f"replaced-{number}" for number in count(1))
    names = list(names)
    kept = [name for name in names if digests.get(name) == UNVERIFIED]
    shelter = next(path for path in shelters if not any((path / name).exists() for name in kept))
    is_new = not shelter.exists()
    removed = []
    for name in names:
        unverified = digests.get(name) == UNVERIFIED
        if not is_ours(folder, name, digests.get(name)) or (unverified and is_editable(name, kind)):
            continue
        if unverified:
            (shelter / name).parent.mkdir(parents=True, exist_ok=True)
            move(folder / name, shelter / name)
        else:
            remove_file(folder / name)
        removed.append(name)
    parents = {parent for name in removed for parent in PurePosixPath(name).parents[:-1]}
    remove_empty_folders(folder / parent for parent in parents)
    if is_new and shelter.exists():
        notice(
            f"The earlier results were moved to {shelter}, because mmhen cannot tell whether you changed "
            "them. If you did not, you can delete them."
        )


def remove_empty_folders(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
