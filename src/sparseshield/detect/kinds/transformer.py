"""A Hugging Face text classifier: one that `train_detector` fine-tuned, or anyone's."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from sparseshield.detect.detector import DEFAULT_THRESHOLD
from sparseshield.detect.extras import train_extra
from sparseshield.detect.folder import Manifest
from sparseshield.detect.scores import Floats
from sparseshield.detect.windowed import WindowedDetector
from sparseshield.errors import InputError

with train_extra():
    import torch
    import transformers

    from sparseshield.detect.devices import best_device, torch_threads

_TOKENS_AT_ONCE = 2048
_MAX_TOKENS = 512
_UNUSABLE_POSITIONS = 2  # RoBERTa counts its positions from 2
_MIN_LENGTH_RATIO = 0.75  # of a group's shortest text to its longest
_LABELS_LISTED = 20  # in a message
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
            tokens = encoded["input_ids"]
            owners = np.array(encoded["overflow_to_sample_mapping"])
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
    """Group rows of like length, so that little is spent on padding and memory is bounded."""

    def fits(row: int, group: list[int]) -> bool:
        longest = len(tokens[group[0]])
        return longest * (len(group) + 1) <= _TOKENS_AT_ONCE and len(tokens[row]) >= _MIN_LENGTH_RATIO * longest

    groups: list[list[int]] = []
    for row in sorted(range(len(tokens)), key=lambda row: -len(tokens[row])):
        if groups and fits(row, groups[-1]):
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def padded_logits(network: Any, tokenizer: Any, tokens: list[list[int]]) -> torch.Tensor:
    if tokenizer.pad_token is None:  # some decoders have none, and take one text at a time
        return torch.cat([network(input_ids=torch.tensor([ids], device=network.device)).logits for ids in tokens])
    return network(**tokenizer.pad({"input_ids": tokens}, return_tensors="pt").to(network.device)).logits


def token_limit(network: Any, tokenizer: Any) -> int:
    positions = getattr(network.config, "max_position_embeddings", _MAX_TOKENS + _UNUSABLE_POSITIONS)
    return min(tokenizer.model_max_length, positions - _UNUSABLE_POSITIONS, _MAX_TOKENS)


def load_pretrained(location: str, **options: Any) -> tuple[Any, Any, set[str]]:
    """Load the network, its tokenizer, and the names of the weights that the files lack. None of its code runs."""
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
    """Load a classifier. `labels` lists those that flag a post, with commas between. By default their names decide."""
    network, tokenizer, missing = load_pretrained(location)
    if missing:
        raise InputError(
            "this model is not a trained text classifier; fine-tune it with `detector train`", file=location
        )
    names = [network.config.id2label[index].lower() for index in range(network.config.num_labels)]
    hate = _matching_labels(names, _HATE)
    offensive = _matching_labels(names, _OFFENCE)
    wanted = [label.strip().lower() for label in labels.split(",") if label.strip()]
    if wanted:
        hate = [names.index(label) for label in wanted] if set(wanted) <= set(names) else []
    elif not hate:
        has_unnamed_labels = names in (["label_0"], ["label_0", "label_1"])
        hate = [len(names) - 1] if has_unnamed_labels else offensive
        if hate:
            chosen = ", ".join(names[index] for index in hate)
            logging.getLogger(__name__).warning("%s has no label for hate, so %s flags a post", location, chosen)
    if not hate:
        cause = (
            f"say which of its labels ({', '.join(names[:_LABELS_LISTED])}) flags a post, as in {location}#{names[-1]}"
        )
        raise InputError(cause, file=location)
    name = f"{location}#{labels}" if labels else location
    return TransformerDetector(name, DEFAULT_THRESHOLD, network, tokenizer, hate, sorted({*hate, *offensive}))


def _matching_labels(names: list[str], pattern: re.Pattern[str]) -> list[int]:
    return [index for index, name in enumerate(names) if pattern.search(name) and not _NEGATED.search(name)]


def load(folder: Path, manifest: Manifest, name: str) -> TransformerDetector:
    return replace(load_classifier(str(folder)), name=name, threshold=manifest.threshold)
