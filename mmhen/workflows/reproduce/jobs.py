"""Running one of a paper's trainings, here or on a worker."""

import gc
import traceback

from mmhen.engine.weights.source import NoWeightsError
from mmhen.errors import InputError
from mmhen.io.files import write_json, write_text
from mmhen.jobs.run import is_run
from mmhen.workflows.reproduce.plan import (
    Settings,
    TrainingJob,
    describe,
    free_memory,
    refuse_stale,
    refuse_too_large,
)
from mmhen.workflows.test import predict_split
from mmhen.workflows.train import train


def run_job(job: TrainingJob, settings: Settings) -> TrainingJob:
    """Train or go on training, then predict the test split. It may be cut short and repeated at any point.

    The job comes back with its new state or its problem. A disk's error is raised: no row would fare better.
    """
    log = job.run.folder.with_suffix(".error.txt")
    try:
        with job.run.locked():
            log.unlink(missing_ok=True)
            # Days may have passed since the plan, and a worker that has died may have done part of it.
            job.look(settings.substitute_weights)
            refuse_stale([job], settings.overwrite)
            refuse_too_large(job, free_memory(settings))
            if not job.problem:
                _train(job, settings)
                predict_split(job.run.folder, settings.data, "test", settings.device)
                job.state = "done"
    except NoWeightsError as error:
        job.refused = True
        job.problem = f"{error.cause} Give every machine the same TORCH_HOME and HF_HOME, on a shared disk."
    except InputError as error:
        job.problem = describe(error)
    except OSError:
        raise
    except Exception as error:
        write_text(log, traceback.format_exc())
        job.problem = f"{describe(error)} The details are in {log.parent.name}/{log.name}, under runs."
    # A runner and its hooks refer to each other, and would hold on to the model.
    gc.collect()
    return job


def _train(job: TrainingJob, settings: Settings) -> None:
    if job.state == "done":
        return
    resume = job.state == "interrupted"
    if not resume:
        # In this order, the new stamp never vouches for an old run.
        if is_run(job.run.folder):
            job.run.begin()
        write_json(job.stamp_file, job.stamp, indent=2)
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
