"""MiniLM with three outputs, arranged to waste no arithmetic on a CPU."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import AutoModel

BASE = "sentence-transformers/all-MiniLM-L6-v2"


class Reader(nn.Module):
    """Logits of `corpus.TARGETS`. There is no padding and no dropout, and the last layer computes one token."""

    def __init__(self, base: str = BASE) -> None:
        super().__init__()
        bert = AutoModel.from_pretrained(
            base, add_pooling_layer=False, hidden_dropout_prob=0, attention_probs_dropout_prob=0
        )
        self.embeddings, self.layers = bert.embeddings.requires_grad_(False), bert.encoder.layer
        self.heads = bert.config.num_attention_heads
        self.output = nn.Linear(bert.config.hidden_size, 3)

    def forward(self, *posts: Tensor) -> Tensor:
        """One row of logits for each tensor of token ids."""
        lengths = [post.shape[0] for post in posts]
        table = self.embeddings
        places = torch.cat([torch.arange(length) for length in lengths])
        states = table.word_embeddings(torch.cat(posts)) + table.position_embeddings(places)
        states = table.LayerNorm(states + table.token_type_embeddings.weight[0])
        for layer in self.layers[:-1]:
            states = self._apply_layer(layer, states, lengths, states, lengths)
        firsts = torch.cat([post[:1] for post in _split(states, lengths)])
        return self.output(self._apply_layer(self.layers[-1], firsts, [1] * len(posts), states, lengths))

    def _apply_layer(
        self, layer: nn.Module, asking: Tensor, asking_lengths: Sequence[int], states: Tensor, lengths: Sequence[int]
    ) -> Tensor:
        attention = layer.attention.self

        def by_post(rows: Tensor, sizes: Sequence[int]) -> list[Tensor]:
            return [post.transpose(0, 1) for post in _split(rows.unflatten(1, (self.heads, -1)), sizes)]

        queries = by_post(attention.query(asking) * attention.attention_head_size**-0.5, asking_lengths)
        keys, values = by_post(attention.key(states), lengths), by_post(attention.value(states), lengths)
        mixed = [(q @ k.transpose(1, 2)).softmax(-1) @ v for q, k, v in zip(queries, keys, values, strict=True)]
        attended = layer.attention.output(torch.cat([post.transpose(0, 1).flatten(1) for post in mixed]), asking)
        return layer.output(layer.intermediate(attended), attended)


def _split(rows: Tensor, lengths: Sequence[int]) -> Sequence[Tensor]:
    return rows.split(list(lengths)) if len(lengths) > 1 else [rows]  # a single post exports with a free length
