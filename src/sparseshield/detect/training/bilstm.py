"""Train the BiLSTM on GloVe or fastText vectors."""

import os
from pathlib import Path

import numpy as np

from sparseshield.detect.extras import train_extra
from sparseshield.detect.kinds.bilstm import BiLSTM
from sparseshield.detect.scores import Mask
from sparseshield.detect.text.vocabulary import PADDING, Vocabulary
from sparseshield.detect.training.job import Job, Trained
from sparseshield.detect.training.vector_files import Vectors, read_vectors
from sparseshield.errors import InputError

with train_extra():
    import torch
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    from sparseshield.detect.devices import best_device
    from sparseshield.detect.training.early_stopping import fit_network
    from sparseshield.detect.training.word_vectors import learn_fasttext, learn_glove

_LEARNT_DIMENSIONS = 300
_REDUCED_DIMENSIONS = {"pca": 50, "tsne": 3}
_MAX_TSNE_DIMENSIONS = 3  # the limit of the Barnes-Hut method
_MIN_WORDS = 6  # with the two reserved ones
_SPREAD = 0.1  # vectors of any origin are brought to this standard deviation


def train(
    job: Job,
    *,
    vectors: str | os.PathLike[str] | None = None,
    reduce: str | None = None,
    dimensions: int | None = None,
    epochs: int = 50,
    batch_size: int = 64,
    learning_rate: float = 1e-3,
) -> Trained:
    """Epochs and batch size are those of the paper's section 4.2. The vectors go on learning with the network."""
    reduce = reduce and reduce.lower().replace("-", "")
    if reduce is not None and reduce not in _REDUCED_DIMENSIONS:
        raise InputError(f"--reduce takes pca or tsne, not {reduce!r}")
    if vectors and dimensions and not reduce:
        raise InputError("to shorten the vectors of a file to --dimensions, add --reduce pca or --reduce tsne")
    texts = job.training_texts
    vocabulary = Vocabulary.of_texts(texts)
    if len(vocabulary) < _MIN_WORDS:
        raise InputError("hardly any word occurs twice in these posts; add more posts, or check --text-column")
    if vectors:
        table = read_vectors(vectors, vocabulary.words)
    else:
        learn = learn_glove if job.model == "bilstm-glove" else learn_fasttext
        learnt_dimensions = dimensions if dimensions and not reduce else _LEARNT_DIMENSIONS
        table = learn(texts, vocabulary, learnt_dimensions, job.seed)
    known = np.asarray(table.any(axis=1))
    known_vectors = _reduced(table[known], reduce, dimensions, job.seed) if reduce else table[known]
    table = _initial_embeddings(known_vectors, known, job.seed)

    torch.manual_seed(job.seed)
    network = BiLSTM(torch.from_numpy(table)).to(best_device())
    notes = fit_network(
        job,
        network,
        lambda rows: network([vocabulary.encode(text) for text in job.texts.gather(rows)]),
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=lambda done: learning_rate,
        least_gain=0,
    )
    arrays = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
    notes |= {
        "vectors": Path(vectors).name if vectors else "learnt from the posts",
        "dimensions": table.shape[1],
        "word_count": len(vocabulary),
        "words_with_vectors": int(known.sum()),
    }
    return Trained("bilstm", arrays | {"words": vocabulary.to_array()}, notes=notes)


def _initial_embeddings(vectors: Vectors, known: Mask, seed: int) -> Vectors:
    """Centre and scale the vectors of the `known` words, and give the other words small random ones."""
    table = np.random.default_rng(seed).normal(0, _SPREAD / 2, (len(known), vectors.shape[1])).astype(np.float32)
    table[known] = (vectors - vectors.mean(axis=0)) * (_SPREAD / max(vectors.std(), 1e-9))
    table[PADDING] = 0
    return table


def _reduced(table: Vectors, method: str, dimensions: int | None, seed: int) -> Vectors:
    most = min(len(table) - 1, table.shape[1])
    if method == "tsne":
        most = min(most, _MAX_TSNE_DIMENSIONS)
    dimensions = dimensions or min(most, _REDUCED_DIMENSIONS[method])
    if not 0 < dimensions <= most:
        raise InputError(f"{method} can give these vectors {most} dimensions at most; lower --dimensions")
    if method == "pca":
        return PCA(dimensions, random_state=seed).fit_transform(table)
    return TSNE(dimensions, perplexity=min(30, len(table) / 3), max_iter=500, random_state=seed).fit_transform(table)
