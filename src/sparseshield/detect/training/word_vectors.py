"""Word vectors learnt from the training posts, for when no file of them is given."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from sparseshield.detect.text.vocabulary import PADDING, UNKNOWN, Vocabulary, tokenize
from sparseshield.detect.training.vector_files import Vectors
from sparseshield.errors import InputError
from sparseshield.jit import kernel

_WINDOW = 5
_EPOCHS = 10
_GLOVE_RATE = 0.05
# A pair of words counts fully from this many sightings, and a rarer one by this power of its share (equation 9).
_FULL_COUNT = 10
_COUNT_POWER = 0.75


def learn_fasttext(texts: list[str], vocabulary: Vocabulary, dimensions: int, seed: int) -> Vectors:
    """Skip-gram with character n-grams (Bojanowski et al. 2017). One worker, since more would not repeat."""
    try:
        from gensim.models import FastText
    except ModuleNotFoundError as error:
        cause = "learning fastText vectors needs gensim, which the train extra installs up to Python 3.13"
        raise InputError(f"{cause}; or give a file of --vectors") from error
    model = FastText(
        list(map(tokenize, texts)),
        sg=1,
        vector_size=dimensions,
        window=_WINDOW,
        min_count=2,
        epochs=_EPOCHS,
        bucket=min(20 * len(vocabulary), 200_000),
        workers=1,
        seed=seed,
    )
    table = np.zeros((len(vocabulary), dimensions), np.float32)
    table[UNKNOWN + 1 :] = model.wv[vocabulary.words[UNKNOWN + 1 :]]
    return table


def learn_glove(texts: list[str], vocabulary: Vocabulary, dimensions: int, seed: int) -> Vectors:
    """Weighted least squares on log co-occurrence counts (Pennington et al. 2014, equation 8)."""
    words = np.array([word for text in texts for word in vocabulary.encode(text) + [PADDING] * _WINDOW])
    counts = coo_array((len(vocabulary),) * 2).tocsr()
    for distance in range(1, _WINDOW + 1):
        left = words[:-distance]
        right = words[distance:]
        real = (left > UNKNOWN) & (right > UNKNOWN)
        counts += coo_array((np.full(real.sum(), 1 / distance), (left[real], right[real])), counts.shape)
    pairs = (counts + counts.T).tocoo()
    random = np.random.default_rng(seed)
    # Each word has a vector as a centre and one as a context. The last entry of each is its bias.
    weights = ((random.random((2, len(vocabulary), dimensions + 1)) - 0.5) / dimensions).astype(np.float32)
    squares = np.ones(weights.shape[:2], np.float32)
    for _ in range(_EPOCHS):
        order = random.permutation(pairs.nnz)
        _glove_epoch(pairs.row[order], pairs.col[order], pairs.data[order], weights, squares)
    return weights.sum(axis=0)[:, :-1]


@kernel
def _glove_epoch(
    centres: NDArray[np.int32],
    contexts: NDArray[np.int32],
    counts: NDArray[np.float64],
    weights: Vectors,
    squares: Vectors,
) -> None:
    """AdaGrad, with one running total for each vector."""
    for pair in range(len(counts)):
        centre = weights[0, centres[pair]]
        context = weights[1, contexts[pair]]
        guess = np.dot(centre[:-1], context[:-1]) + centre[-1] + context[-1]
        error = min(1.0, (counts[pair] / _FULL_COUNT) ** _COUNT_POWER) * (guess - np.log(counts[pair]))
        squares[0, centres[pair]] += error * error / 100
        squares[1, contexts[pair]] += error * error / 100
        centre_step = np.float32(_GLOVE_RATE * error / np.sqrt(squares[0, centres[pair]]))
        context_step = np.float32(_GLOVE_RATE * error / np.sqrt(squares[1, contexts[pair]]))
        for index in range(len(centre) - 1):
            before = centre[index]
            centre[index] -= centre_step * context[index]
            context[index] -= context_step * before
        centre[-1] -= centre_step
        context[-1] -= context_step
