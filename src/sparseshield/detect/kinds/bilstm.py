"""The paper's BiLSTM with max-pooling."""

from dataclasses import dataclass
from pathlib import Path

from sparseshield.detect.extras import train_extra
from sparseshield.detect.folder import Manifest, read_arrays
from sparseshield.detect.scores import Floats
from sparseshield.detect.text.vocabulary import PADDING, Vocabulary
from sparseshield.detect.windowed import WindowedDetector

with train_extra():
    import torch
    from torch import nn

    from sparseshield.detect.devices import best_device, torch_threads

# From section 4.2 of the Sparse Shield paper.
HIDDEN_SIZE = 32
LAYERS = 2
DROPOUT = 0.24


class BiLSTM(nn.Module):
    def __init__(self, vectors: torch.Tensor) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(vectors), vectors.shape[1], padding_idx=PADDING, _weight=vectors)
        self.dropout = nn.Dropout(DROPOUT)
        self.lstm = nn.LSTM(vectors.shape[1], HIDDEN_SIZE, LAYERS, dropout=DROPOUT, bidirectional=True)
        self.output = nn.Linear(2 * HIDDEN_SIZE, 1)

    def forward(self, posts: list[list[int]]) -> torch.Tensor:
        """Return a logit for each post. Posts are packed, so that none is affected by its neighbours' lengths."""
        packed = nn.utils.rnn.pack_sequence(list(map(torch.tensor, posts)), enforce_sorted=False)
        packed = packed.to(self.output.weight.device)  # type: ignore[arg-type]
        states, _ = self.lstm(packed._replace(data=self.dropout(self.embedding(packed.data))))
        padded, _ = nn.utils.rnn.pad_packed_sequence(states, padding_value=-1.0)  # no state is below -1
        return self.output(self.dropout(padded.amax(0)))[:, 0]


@dataclass(eq=False)
class BiLSTMDetector(WindowedDetector):
    network: BiLSTM
    vocabulary: Vocabulary

    def _score_windows(self, texts: list[str], threads: int) -> Floats:
        with torch_threads(threads), torch.inference_mode():
            logits = self.network([self.vocabulary.encode(text) for text in texts])
            return logits.double().sigmoid().cpu().numpy()[:, None]


def load(folder: Path, manifest: Manifest, name: str) -> BiLSTMDetector:
    arrays = read_arrays(folder)
    vocabulary = Vocabulary.from_array(arrays.pop("words"))
    state = {key: torch.from_numpy(array) for key, array in arrays.items()}
    network = BiLSTM(state["embedding.weight"])
    network.load_state_dict(state)
    return BiLSTMDetector(name, manifest.threshold, network.to(best_device()).eval(), vocabulary)
