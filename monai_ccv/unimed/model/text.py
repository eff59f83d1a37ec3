"""The text encoder: SentencePiece tokens through a causal transformer (equation 2)."""

import io
from collections.abc import Sequence

import sentencepiece
import torch
from torch import Tensor, nn

from ..vocabulary import plain

_LONGEST = 64  # tokens of one name


def train_tokenizer(names: Sequence[str]) -> bytes:
    """A SentencePiece model of the names. It spells any later name too, by its bytes."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(plain(name) for name in names),
        model_writer=model,
        model_type="bpe",
        vocab_size=1024 + len(set("".join(names))),
        hard_vocab_limit=False,
        byte_fallback=True,
        character_coverage=1.0,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


class CausalTransformer(nn.Module):
    """Each position of (N, T, width) sees itself and those before it."""

    def __init__(self, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, heads, 4 * width, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, sequence: Tensor) -> Tensor:
        future = nn.Transformer.generate_square_subsequent_mask(sequence.shape[1], sequence.device)
        for layer in self.layers:
            sequence = layer(sequence, future, is_causal=True)
        return self.norm(sequence)


class TextEncoder(nn.Module):
    """One vector for each class name."""

    tokens: Tensor

    def __init__(
        self, tokenizer: bytes, names: Sequence[str], width: int, heads: int, layers: int
    ) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        pieces = sentencepiece.SentencePieceProcessor(model_proto=tokenizer)
        spelled = [torch.tensor(pieces.encode(plain(name))[-_LONGEST:]) for name in names]
        tokens = nn.utils.rnn.pad_sequence(spelled, batch_first=True, padding_value=-1)
        self.register_buffer("tokens", tokens, persistent=False)
        self.embedding = nn.Embedding(pieces.get_piece_size(), width)
        self.positions = nn.Parameter(0.1 * torch.randn(_LONGEST, width))
        self.transformer = CausalTransformer(width, heads, layers)

    def forward(self) -> Tensor:
        """(C, width). Tokens are averaged, so that names differ from the first step on."""
        real = (self.tokens >= 0)[..., None]
        sequence = self.embedding(self.tokens.clamp(min=0)) + self.positions[: real.shape[1]]
        return (self.transformer(sequence) * real).sum(1) / real.sum(1)
