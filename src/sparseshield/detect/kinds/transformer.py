"""A Hugging Face text classifier: one that `train_detector` fine-tuned, or anyone's."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from sparseshield.detect.extras import train_extra
from sparseshield.detect.folder import Manifest
from sparseshield.detect.scores import Floats
from sparseshield.detect.windows import WindowedDetector
from sparseshield.errors import InputError

with train_extra():
    import torch
    import transformers

    from sparseshield.detect.devices import best_device, torch_threads

_TOKENS_AT_ONCE = 2048
_HATE = re.compile(r"hate|identity|racis|sexis|harmful")
_OFFENCE = re.compile(r"toxic|offens|abus|insult|obscen")
_NEGATED = re.compile(r"^(not|non|no)(?![a-z])|^(not|non|no)(hate|toxic|offens|abus|harm|sexis|racis|insult)")


@dataclass(eq=False)
class TransformerDetector(WindowedDetector):
    network: Any
    tokenizer: Any
    hate_labels: list[int]
    offensive_labels: list[int]
    _lock: Lock = field(default_factory=Lock)  # the tokenizer changes its own settings on each call

    batch_size = 256

    def _score_windows(self, texts: list[str], threads: int) -> Floats:
        limit = token_limit(self.network, self.tokenizer)
        with self._lock, torch_threads(threads), torch.inference_mode():
            encoded = self.tokenizer(
                texts, truncation=True, max_length=limit, stride=limit // 8, return_overflowing_tokens=True
            )
            tokens, owners = encoded["input_ids"], np.array(encoded["overflow_to_sample_mapping"])
            found = np.full((len(texts), 2), np.nan)
            for rows in by_length(tokens):
                logits = padded_logits(self.network, self.tokenizer, [tokens[row] for row in rows])
                np.fmax.at(found, owners[rows], self._chances(logits.double()).cpu().numpy())
        return found

    def _chances(self, logits: torch.Tensor) -> torch.Tensor:
        groups = (self.hate_labels, self.offensive_labels)
        if logits.shape[1] == 1 or self.network.config.problem_type == "multi_label_classification":
            return torch.stack([logits[:, labels].sigmoid().amax(1) for labels in groups], 1)
        return torch.stack([logits.softmax(1)[:, labels].sum(1).clamp(max=1) for labels in groups], 1)


def by_length(tokens: list[list[int]]) -> list[list[int]]:
    """Groups of rows of like length, so that little is spent on padding and memory is bounded."""
    groups: list[list[int]] = []
    for row in sorted(range(len(tokens)), key=lambda row: -len(tokens[row])):
        longest = len(tokens[groups[-1][0]]) if groups else 0
        if not groups or longest * (len(groups[-1]) + 1) > _TOKENS_AT_ONCE or len(tokens[row]) < 0.75 * longest:
            groups.append([])
        groups[-1].append(row)
    return groups


def padded_logits(network: Any, tokenizer: Any, tokens: list[list[int]]) -> torch.Tensor:
    if tokenizer.pad_token is None:  # some decoders have none, and take one text at a time
        return torch.cat([network(input_ids=torch.tensor([ids], device=network.device)).logits for ids in tokens])
    return network(**tokenizer.pad({"input_ids": tokens}, return_tensors="pt").to(network.device)).logits


def token_limit(network: Any, tokenizer: Any) -> int:
    return min(tokenizer.model_max_length, getattr(network.config, "max_position_embeddings", 514) - 2, 512)


def load_pretrained(location: str, **options: Any) -> tuple[Any, Any, set[str]]:
    """The network, its tokenizer, and the names of the weights that the files lack. No code from the model runs."""
    transformers.logging.set_verbosity(logging.ERROR)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        network, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            location, trust_remote_code=False, output_loading_info=True, dtype=torch.float32, **options
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False)
    except Exception as error:  # the hub, safetensors and tokenizers each raise their own
        cause = str(error).strip().partition("\n")[0]
        remedy = "copy the folder again" if Path(location).is_dir() else "check the name and the connection"
        raise InputError(f"cannot load this Hugging Face model ({cause}); {remedy}", file=location) from error
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError("the tokenizer's files are missing; save the tokenizer beside the model", file=location)
    return network.to(best_device()).eval(), tokenizer, set(report["missing_keys"])


def load_classifier(location: str, labels: str = "") -> TransformerDetector:
    """`labels` names the model's labels that flag a post, with commas between. By default their names show it."""
    network, tokenizer, missing = load_pretrained(location)
    if missing:
        raise InputError(
            "this model is not a trained text classifier; fine-tune it with `detector train`", file=location
        )
    names = [network.config.id2label[index].lower() for index in range(network.config.num_labels)]
    hate, offensive = (
        [index for index, name in enumerate(names) if pattern.search(name) and not _NEGATED.search(name)]
        for pattern in (_HATE, _OFFENCE)
    )
    wanted = [label.strip().lower() for label in labels.split(",") if label.strip()]
    if wanted:
        hate = [names.index(label) for label in wanted] if set(wanted) <= set(names) else []
    elif not hate:
        hate = offensive or ([len(names) - 1] if names in (["label_0"], ["label_0", "label_1"]) else [])
        if hate:
            chosen = ", ".join(names[index] for index in hate)
            logging.getLogger(__name__).warning("%s has no label for hate, so %s flags a post", location, chosen)
    if not hate:
        cause = f"say which of its labels ({', '.join(names[:20])}) flags a post, as in {location}#{names[-1]}"
        raise InputError(cause, file=location)
    name = f"{location}#{labels}" if labels else location
    return TransformerDetector(name, 0.5, network, tokenizer, hate, sorted({*hate, *offensive}))


def load(folder: Path, manifest: Manifest, name: str) -> TransformerDetector:
    return replace(load_classifier(str(folder)), name=name, threshold=manifest.threshold)
