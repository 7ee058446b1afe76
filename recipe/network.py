"""A pretrained encoder with a few outputs, arranged to waste no arithmetic on a CPU."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import AutoModel


def quick_arithmetic() -> torch.autocast:
    """Multiply in bfloat16 on a CPU that has instructions for it, where that is about four times as fast."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu.get_capabilities().get("avx512_bf16", False))


class Encoder(nn.Module):
    """BERT or RoBERTa without padding or dropout. The last layer computes one token, which sums up the passage."""

    def __init__(self, base: str, output_count: int, fixed_layer_count: int = 0) -> None:
        super().__init__()
        model = AutoModel.from_pretrained(
            base, add_pooling_layer=False, hidden_dropout_prob=0, attention_probs_dropout_prob=0
        )
        self.embeddings = model.embeddings.requires_grad_(False)
        self.layers = model.encoder.layer
        self.layers[:fixed_layer_count].requires_grad_(False)
        padding = model.embeddings.position_embeddings.padding_idx  # RoBERTa counts positions from after this one
        self.first_position = 0 if padding is None else padding + 1
        self.head_count = model.config.num_attention_heads
        self.output = nn.Linear(model.config.hidden_size, output_count)

    def forward(self, *passages: Tensor) -> tuple[Tensor, Tensor]:
        """A row of logits and a summary vector for each tensor of token ids."""
        lengths = [passage.shape[0] for passage in passages]
        table = self.embeddings
        positions = self.first_position + torch.cat([torch.arange(length) for length in lengths])
        states = table.word_embeddings(torch.cat(passages)) + table.position_embeddings(positions)
        states = table.LayerNorm(states + table.token_type_embeddings.weight[0])
        for layer in self.layers[:-1]:
            states = self._apply_layer(layer, states, lengths, states, lengths)
        firsts = torch.cat([passage[:1] for passage in _split(states, lengths)])
        summaries = self._apply_layer(self.layers[-1], firsts, [1] * len(passages), states, lengths)
        return self.output(summaries), summaries

    def _apply_layer(
        self,
        layer: nn.Module,
        query_states: Tensor,
        query_lengths: Sequence[int],
        states: Tensor,
        lengths: Sequence[int],
    ) -> Tensor:
        attention = layer.attention.self

        def by_passage(rows: Tensor, sizes: Sequence[int]) -> list[Tensor]:
            return [part.transpose(0, 1) for part in _split(rows.unflatten(1, (self.head_count, -1)), sizes)]

        queries = by_passage(attention.query(query_states) * attention.attention_head_size**-0.5, query_lengths)
        keys = by_passage(attention.key(states), lengths)
        values = by_passage(attention.value(states), lengths)
        mixed = [(q @ k.transpose(1, 2)).softmax(-1) @ v for q, k, v in zip(queries, keys, values, strict=True)]
        attended = layer.attention.output(torch.cat([part.transpose(0, 1).flatten(1) for part in mixed]), query_states)
        return layer.output(layer.intermediate(attended), attended)


def _split(rows: Tensor, lengths: Sequence[int]) -> Sequence[Tensor]:
    return rows.split(list(lengths)) if len(lengths) > 1 else [rows]  # a single passage exports with a free length
