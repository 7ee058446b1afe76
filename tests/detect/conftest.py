import random
import sys
from functools import cache

import polars as pl
import pytest

from sparseshield import train_detector

_WORDS = "the a my we saw went to park shop train river today again with some friends and then it was late"
FILLER = _WORDS.split()


@pytest.fixture(scope="session")
def posts():
    """Invented posts, harmful exactly when they hold the word "zorgle"."""
    chance = random.Random(0)
    rows = []
    for index in range(300):
        words = chance.choices(FILLER, k=chance.randint(3, 9))
        words.insert(chance.randrange(len(words)), ("zorgle", "picnic", "today")[index % 3])
        rows.append((" ".join(words), index % 3 == 0))
    return pl.DataFrame(rows, ["text", "label"], orient="row")


@pytest.fixture(scope="session")
def miniatures(tmp_path_factory):
    """Folders of tiny untrained transformers, by the name of the model that each stands for."""
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = ["<s>", "<pad>", "</s>", "<unk>", "zorgle", "picnic", *FILLER]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    folders = {}
    for name in ("bert", "roberta", "xlm-roberta"):
        folders[name] = folder = tmp_path_factory.mktemp(name)
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.AutoConfig.for_model(
            name, vocab_size=len(words), max_position_embeddings=40, pad_token_id=1, initializer_range=0.1, **sizes
        )
        transformers.set_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>", unk_token="<unk>")
        wrapped.save_pretrained(folder)
    return folders


@pytest.fixture(scope="session")
def needs_gensim():
    def check():
        if sys.version_info >= (3, 14):
            pytest.skip("gensim does not build on this Python")

    return check


@pytest.fixture(scope="session")
def trained(posts, miniatures, tmp_path_factory, needs_gensim):
    """Gives the folder of a model trained on `posts`."""

    @cache
    def train(model):
        options = {}
        if model == "bilstm-fasttext":
            needs_gensim()
        if model in miniatures:
            options = {"base": miniatures[model], "epochs": 6, "batch_size": 16, "learning_rate": 0.01}
        elif model.startswith("bilstm"):
            options = {"dimensions": 12, "epochs": 6, "batch_size": 32, "learning_rate": 0.02}
        folder = tmp_path_factory.mktemp(model)
        train_detector(posts["text"], posts["label"], folder, model=model, threads=1, **options)
        return folder

    return train
