"""Fine-tune BERT, RoBERTa or XLM-RoBERTa."""

from pathlib import Path

import numpy as np

from sparseshield.detect.extras import train_extra
from sparseshield.detect.kinds.transformer import by_length, load_pretrained, padded_logits, token_limit
from sparseshield.detect.scores import Rows
from sparseshield.detect.training.job import Job, Trained

with train_extra():
    import torch

    from sparseshield.detect.training.early_stopping import fit_network

BASES = {
    "bert": "google-bert/bert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}
_MAX_TOKENS = 128
_WARM_UP_SHARE = 0.06
_MIN_GAIN = 0.01  # in validation loss, for training to go on


def train(
    job: Job, *, base: str | Path | None = None, epochs: int = 10, batch_size: int = 64, learning_rate: float = 2e-5
) -> Trained:
    """Fine-tune `base`. The defaults, the lack of weight decay and the least gain follow the paper's section 4.2."""
    base = str(base or BASES[job.model])
    torch.manual_seed(job.seed)
    network, tokenizer, _ = load_pretrained(
        base,
        id2label={0: "harmless", 1: "hate"},
        label2id={"harmless": 0, "hate": 1},
        problem_type="single_label_classification",
        ignore_mismatched_sizes=True,
    )
    limit = min(_MAX_TOKENS, token_limit(network, tokenizer))

    def logits(rows: Rows) -> torch.Tensor:
        tokens = tokenizer(job.texts.gather(rows).to_list(), truncation=True, max_length=limit)["input_ids"]
        groups = by_length(tokens)
        both = torch.cat([padded_logits(network, tokenizer, [tokens[row] for row in group]) for group in groups])
        original_order = np.argsort(np.concatenate(groups))
        return (both[:, 1] - both[:, 0])[original_order]

    def write_files(folder: Path) -> None:
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)

    notes = fit_network(
        job,
        network,
        logits,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=lambda done: learning_rate * float(np.interp(done, (0, _WARM_UP_SHARE, 1), (0, 1, 0))),
        least_gain=_MIN_GAIN,
    )
    return Trained("transformer", write_files=write_files, notes=notes | {"base": base})
