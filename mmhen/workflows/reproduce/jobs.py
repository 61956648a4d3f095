"""Running one of a paper's trainings, here or on a worker."""

import gc
import traceback
from pathlib import Path

from mmhen.errors import InputError, Problem
from mmhen.io.files import write_json
from mmhen.jobs.output_file import OutputFile
from mmhen.jobs.run import is_run
from mmhen.models.weights.source import NoWeightsError
from mmhen.workflows.reproduce.plan import (
    TrainingJob,
    TrainingSettings,
    check_memory,
    check_not_stale,
    memory_limit,
    to_problem,
)
from mmhen.workflows.test import predict_split
from mmhen.workflows.train import train


def run_job(job: TrainingJob, settings: TrainingSettings) -> TrainingJob:
    """Train or go on training, then predict the test split. It may be cut short and repeated at any point.

    Returns the job with its new state or its problem. An OSError is raised, since every row would meet it.
    """
    log = job.run.folder.with_suffix(".error.txt")
    try:
        with job.run.locked():
            # Days may have passed since the plan, and a worker that has died may have done part of it.
            job.refresh_state(settings.substitute_weights)
            check_not_stale([job], settings.overwrite)
            check_memory(job, memory_limit(settings))
            if not job.problem:
                _train(job, settings)
                predict_split(job.run.folder, settings.data, "test", settings.device)
                job.state = "done"
    except NoWeightsError as error:
        job.refused = True
        cause = f"{error.cause} Give every machine the same TORCH_HOME and HF_HOME, on a shared disk."
        job.problem = Problem(cause, code="unavailable")
    except InputError as error:
        job.problem = to_problem(error)
    except OSError:
        raise
    except Exception as error:
        _append_traceback(log)
        cause = f"{to_problem(error)} The details are in {log.parent.name}/{log.name}, under runs."
        job.problem = Problem(cause, code="failed")
    # A runner and its hooks refer to each other, and would hold on to the model.
    gc.collect()
    return job


def _append_traceback(log: Path) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(traceback.format_exc())


def _train(job: TrainingJob, settings: TrainingSettings) -> None:
    if job.state == "done":
        return
    resume = job.state == "interrupted"
    if not resume:
        # The run's lock guards the stamp, so workers do not compete for the lock of the whole reproduction.
        stamp = OutputFile(job.stamp_file, overwrite=True)
        stamp.check()
        # The old run is cleared first, so that the new stamp never describes it.
        if is_run(job.run.folder):
            job.run.begin()
        with stamp.writing() as temporary:
            write_json(temporary, job.stamp, indent=2)
    train(
        job.config,
        settings.data,
        job.run.folder,
        weights=job.weights,
        substitute_weights=job.substitute,
        epochs=settings.epochs,
        seed=job.seed,
        resume=resume,
        overwrite=not resume,
        amp=settings.amp,
        cfg_options=job.cfg_options,
        device=settings.device,
    )
