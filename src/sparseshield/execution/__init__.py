"""Where heavy work runs: in this process, in several, or on a Dask cluster. And checkpoints, for jobs cut short."""

from sparseshield.execution.checkpoints import Checkpoints, beside, checkpointing
from sparseshield.execution.connecting import Scheduler, connect
from sparseshield.execution.executor import Crew, Executor, Setup, in_order
from sparseshield.execution.local import Local

__all__ = [
    "Checkpoints",
    "Crew",
    "Executor",
    "Local",
    "Scheduler",
    "Setup",
    "beside",
    "checkpointing",
    "connect",
    "in_order",
]
