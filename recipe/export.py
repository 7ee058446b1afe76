"""The networks as int8 ONNX."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from network import BASE
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer

_MOST_TOKENS = 512


def export_tokenizer(path: Path) -> None:
    tokenizer = Tokenizer.from_pretrained(BASE)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    tokenizer.save(str(path), pretty=False)


def export(network: torch.nn.Module, path: Path) -> None:
    """`network` takes the token ids of one post."""
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        full, axes = Path(scratch, path.name), {"tokens": {0: "length"}}
        example = (torch.arange(4),)
        torch.onnx.export(network.eval(), example, full, input_names=["tokens"], dynamic_axes=axes, dynamo=False)
        # Weights of 7 bits cannot overflow the 16-bit sums of CPUs without VNNI, so all CPUs compute alike.
        quantize_dynamic(
            full,
            path,
            op_types_to_quantize=["MatMul", "Gemm", "Gather", "LSTM"],
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
        )
