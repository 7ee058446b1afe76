"""The fine-tuned network as int8 ONNX."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from network import BASE, Reader
from onnxruntime.quantization import QuantType, quantize_dynamic
from tokenizers import Tokenizer

from sparseshield.detect.kinds.two_stage import NETWORK, TOKENIZER

_MOST_TOKENS = 512


def export(reader: Reader, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer.from_pretrained(BASE)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        full = Path(scratch, NETWORK)
        example = (torch.tensor(tokenizer.encode("an example").ids),)
        axes = {"tokens": {0: "length"}}
        torch.onnx.export(reader.eval(), example, full, input_names=["tokens"], dynamic_axes=axes, dynamo=False)
        # Weights of 7 bits cannot overflow the 16-bit sums of CPUs without VNNI, so all CPUs compute alike.
        quantize_dynamic(
            full,
            folder / NETWORK,
            op_types_to_quantize=["MatMul", "Gemm", "Gather"],
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
        )
