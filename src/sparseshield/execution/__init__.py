"""Where heavy work runs: in this process, in several, or on a Dask cluster. And checkpoints, for jobs cut short."""

from sparseshield.execution.checkpoints import Checkpoints, checkpointing, checkpoints_beside
from sparseshield.execution.connecting import Scheduler, connect
from sparseshield.execution.executor import Executor, Setup, WorkerPool, in_order
from sparseshield.execution.local import Local

__all__ = [
    "Checkpoints",
    "Executor",
    "Local",
    "Scheduler",
    "Setup",
    "WorkerPool",
    "checkpointing",
    "checkpoints_beside",
    "connect",
    "in_order",
]
