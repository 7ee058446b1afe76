"""Posts and interactions, from archives of any supported format."""

from sparseshield.posts.batch import INTERACTIONS, KINDS, POSTS, REMOVALS, PostBatch
from sparseshield.posts.decoder import Decoder
from sparseshield.posts.log import ReadLog
from sparseshield.posts.merging import merge
from sparseshield.posts.reading import is_archive, read_archive, read_batches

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
