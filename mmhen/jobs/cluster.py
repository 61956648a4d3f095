"""Independent jobs, done in turn or spread over a Dask cluster."""

import multiprocessing
import operator
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from mmhen import __version__
from mmhen.errors import InputError, current_speller, spelling
from mmhen.io.video.rate import at_rate, given_rate
from mmhen.progress import collect_notices, console, notice, record_notice, status, with_progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_S = 30
_POLL_EVERY_S = 10
# The working folder belongs to a whole process, and so do PyTorch's seeds.
_ONE_JOB_AT_A_TIME = threading.Lock()


def map_jobs(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    scheduler: str | None,
    out: Path,
    name: Callable[[Job], str],
) -> Iterator[tuple[Job, Result | InputError]]:
    """Each job, in the given order, with its result or with the InputError that it raised.

    With `scheduler`, workers run the jobs in this working folder, and must see the existing folder `out`.
    A job whose worker dies is begun again by another, so `work` must bear being interrupted and repeated.
    """
    if scheduler is None:
        yield from ((job, _attempt(work, job)) for job in jobs)
        return
    with _connected(scheduler) as client:
        from distributed import KilledWorker

        def submit(job: Job, place: int) -> Any:
            # Dask would look into a job, and take its dataclasses and tuples for tasks.
            remote = _RemoteJob(work, job, out)
            return client.submit(remote, pure=False, priority=-place)

        futures = deque(submit(job, place) for place, job in enumerate(jobs))
        for job in with_progress(jobs, "On the cluster"):
            future = _wait_for(client, futures.popleft())
            if isinstance(future.exception(), KilledWorker):
                # Dask blames every job that a dead worker was handed, so this one gets a try of its own.
                for other in futures:
                    _wait_for(client, other)
                future = _wait_for(client, submit(job, 0))
            try:
                result, said, notices = future.result()
            except KilledWorker:
                cause = (
                    "every worker that started this job stopped unexpectedly. Give the workers more "
                    "memory, and resume the run."
                )
                result = InputError(cause, code="failed", path=name(job))
                said = ""
                notices = []
            if said:
                status(said.rstrip("\n"))
            for message in notices:
                # `said` lacks what the job's other threads printed.
                (record_notice if message in said else notice)(message)
            yield job, result


def run_on_worker(work: Callable[[], Result], scheduler: str | None, out: Path, name: str) -> Result:
    """Here only if there is no cluster: this may be a login node, with no GPU and little memory."""
    [(_, result)] = map_jobs(operator.call, [work], scheduler, out, lambda _: name)
    if isinstance(result, InputError):
        raise result
    return result


def is_cluster_job() -> bool:
    """Whether this process is a cluster's worker that is doing a job. Other workers may share its machine."""
    return _ONE_JOB_AT_A_TIME.locked()


def check_scheduler(scheduler: str | None) -> None:
    """Refuse a cluster that cannot be reached, before anything is written."""
    if scheduler is None:
        return
    with _connected(scheduler) as client:
        if (threads := max(client.nthreads().values(), default=1)) > 1:
            status(
                f"Warning: a worker has {threads} threads, but it runs only one job at a time, so other "
                "jobs wait for it. Start more workers, each with --nthreads 1."
            )


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client
        from distributed.comm import CommClosedError
        from distributed.utils import silence_logging_cmgr
    except ImportError as error:
        cause = 'needs Dask. In mmhen\'s folder, run: pip install ".[dask]"'
        raise InputError(cause, code="not_installed", option="scheduler") from error
    # Dask logs a lost scheduler with several tracebacks.
    with silence_logging_cmgr("CRITICAL"):
        try:
            client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                "no Dask scheduler answers there. Give the address that dask scheduler prints, such as "
                "tcp://127.0.0.1:8786.",
                code="unavailable",
                option="scheduler",
                value=scheduler,
            ) from error
        with client:
            try:
                yield client
            except Exception as error:
                if client.status != "running" or isinstance(error, CommClosedError | CancelledError):
                    cause = "has stopped. Start the cluster again, and resume the run."
                    raise InputError(
                        cause, code="unavailable", option="scheduler", value=scheduler
                    ) from error
                raise


def _wait_for(client: Any, future: Any) -> Any:
    """Workers may come and go, as a queue grants them. The user is told when there is none."""
    has_workers = True
    while not future.done():
        had_workers = has_workers
        has_workers = bool(client.nthreads())
        if had_workers and not has_workers:
            status("The cluster has no workers at the moment. Waiting for one to join.")
        with suppress(TimeoutError):
            future.exception(timeout=_POLL_EVERY_S)
    return future


def _attempt(work: Callable[[Job], Result], job: Job) -> Result | InputError:
    try:
        return work(job)
    except InputError as error:
        return error


class _RemoteJob:
    """A job as a worker runs it. It returns the notices too, since nobody reads a worker's screen."""

    def __init__(self, work: Callable[[Any], Any], job: Any, out: Path) -> None:
        self.work = work
        self.job = job
        self.version = __version__
        self.cwd = Path.cwd()
        self.out = out.absolute()
        self.speller = current_speller()
        self.fps = given_rate()

    def __call__(self) -> tuple[Any, str, list[str]]:
        with _ONE_JOB_AT_A_TIME, spelling(self.speller), at_rate(self.fps):
            self._check_worker()
            # Dask's workers are daemons, which may start no processes. A loader with num_workers does.
            multiprocessing.current_process().daemon = False
            with chdir(self.cwd), console.capture() as said, collect_notices() as notices:
                result = _attempt(self.work, self.job)
        return result, said.get(), notices

    def _check_worker(self) -> None:
        if self.version != __version__:
            raise InputError(
                f"a worker has mmhen {__version__}, but this machine has {self.version}. Install the same "
                "version on every machine.",
                code="mismatch",
                option="scheduler",
            )
        if hidden := [folder for folder in (self.cwd, self.out) if not folder.is_dir()]:
            raise InputError(
                "a worker cannot see this folder. Use a folder that has the same path on every machine.",
                code="not_found",
                path=hidden[0],
            )
