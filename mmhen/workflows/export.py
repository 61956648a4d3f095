"""`mmhen export`."""

from collections.abc import Iterator
from pathlib import Path

from mmhen.errors import InputError, Problem, option_name
from mmhen.io.atomic import remove_partials_of
from mmhen.io.model.checkpoint import check_may_be_checkpoint
from mmhen.io.model.exported import ExportedFile, has_valid_checksum, is_exported, write_exported
from mmhen.jobs.output_file import OutputFile
from mmhen.jobs.publishing import user_file_problem
from mmhen.jobs.run import find_checkpoint
from mmhen.options import Options, PathLike, option, workflow


class ExportOptions(Options):
    model: PathLike = option("A run folder or a checkpoint.", kw_only=False)
    out: PathLike = option("The file to write.", kw_only=False)
    int8: bool = option(
        "Try 8-bit arithmetic, and keep it if it is faster and the validation accuracy stays about the same.",
        default=False,
    )
    data: PathLike | None = option(
        "The data set on which `int8` is tried. The default is the data set of the run.", default=None
    )
    overwrite: bool = option("Replace an exported model. No other file is ever replaced.", default=False)

    def check(self) -> Iterator[Problem]:
        yield from super().check()
        if self.data and not self.int8:
            cause = (
                f"is used only to calibrate {option_name('int8', True)}. Add that option, or leave "
                f"{option_name('data')} out."
            )
            yield Problem(cause, code="conflict", option="data")


@workflow(ExportOptions)
def export(options: ExportOptions) -> Path:
    """Write a run's best checkpoint as one ONNX file, which every command accepts as its model.

    The 8-bit convolutions of `int8` are calibrated on the training split. They are kept only if they are
    faster on this machine and lose at most 0.01 of validation mask AP.

    Returns:
        The path of the file.

    Example:
        >>> export("work_dirs/hens", "pen_model.onnx").name
        'pen_model.onnx'
    """
    model = Path(options.model)
    out = Path(options.out)
    if is_exported(model):
        cause = "is already exported. Give a run folder or a checkpoint."
        raise InputError(cause, code="unsupported", path=model)
    _check_replaceable(out, options.overwrite)
    checkpoint = find_checkpoint(model)
    check_may_be_checkpoint(checkpoint)

    from mmhen.engine.detector import load_detector
    from mmhen.engine.export import export_graph

    detector = load_detector(model, "cpu")
    exported = ExportedFile(detector.card, export_graph(detector.model, model))
    if options.int8:
        from mmhen.engine.int8 import try_int8
        from mmhen.workflows.test import trained_on

        exported = try_int8(exported, Path(options.data or trained_on(checkpoint)))
    # Again, since the work above can take minutes.
    _check_replaceable(out, options.overwrite)
    remove_partials_of(out)
    write_exported(out, exported)
    return out


def _check_replaceable(out: Path, overwrite: bool) -> None:
    """An exported model holds its own checksum, which shows whether it is still as mmhen wrote it."""
    if out.exists() and not is_exported(out):
        cause = f"exists, and is not an exported model. Give {option_name('out')} a new file name."
        raise InputError(cause, code="not_our_output", path=out)
    if out.exists() and not has_valid_checksum(out):
        raise InputError(user_file_problem(out))
    OutputFile(out, overwrite).check()
