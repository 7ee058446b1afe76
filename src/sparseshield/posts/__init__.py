"""Reading posts and interactions from archives and streams, in any supported format."""

from sparseshield.posts.batch import INTERACTIONS, KINDS, POSTS, REMOVALS, PostBatch
from sparseshield.posts.log import ReadLog
from sparseshield.posts.merging import merge
from sparseshield.posts.read.archives import is_archive, read_archive, read_batches
from sparseshield.posts.read.decoder import Decoder

__all__ = [
    "INTERACTIONS",
    "KINDS",
    "POSTS",
    "REMOVALS",
    "Decoder",
    "PostBatch",
    "ReadLog",
    "is_archive",
    "merge",
    "read_archive",
    "read_batches",
]
