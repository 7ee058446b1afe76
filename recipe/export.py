"""The networks as int8 ONNX."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic


class _Joined(torch.nn.Module):
    """One output: the logits, and then the summary."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return torch.cat(self.network(tokens), 1)


def export(network: torch.nn.Module, path: Path) -> None:
    """Write a network that takes the token ids of one passage."""
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        full = Path(scratch, path.name)
        axes = {"tokens": {0: "length"}}
        example = (torch.arange(4),)
        torch.onnx.export(
            _Joined(network).eval(), example, full, input_names=["tokens"], dynamic_axes=axes, dynamo=False
        )
        # Weights of 7 bits cannot overflow the 16-bit sums of CPUs without VNNI, so all CPUs compute alike.
        quantize_dynamic(
            full,
            path,
            op_types_to_quantize=["MatMul", "Gemm", "Gather"],
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
        )
