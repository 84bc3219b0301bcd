"""Sentence embeddings, for the `semantic` kind of evidence. Only this module needs the `evidence` extra."""

import functools
import itertools
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy
import onnxruntime  # type: ignore[import-untyped]
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

# sentence-transformers/all-MiniLM-L6-v2, converted to ONNX so that it runs without PyTorch.
REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_FILES = ("tokenizer.json", "onnx/model.onnx")

# The length that the model was trained to read, less the two tokens that mark the ends.
_MOST_TOKENS = 254
_BATCH = 16
# A shorter passage, such as a greeting, is like too many others.
_FEWEST_WORDS = 4
_MOST_WORDS = 50
_SENTENCES_IN_RUN = 4
_TEXTS_REMEMBERED = 1024

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")

# One vector of length 1 in each row.
Vectors = NDArray[numpy.float32]


def passages(text: str) -> list[str]:
    """Each sentence, and overlapping runs of sentences, so that padding hides nothing and a summary matches.

    URLs and addresses are left out: any two look alike to the model, and the `exact` kind finds them.
    """
    sentences: list[str] = []
    for sentence in _SENTENCE_END.split(text):
        words = [word for word in sentence.split() if "://" not in word and "@" not in word]
        sentences += (" ".join(words[at : at + _MOST_WORDS]) for at in range(0, len(words), _MOST_WORDS))
    step = _SENTENCES_IN_RUN // 2
    starts = range(0, max(len(sentences) - step, 1), step)
    runs = [" ".join(sentences[at : at + _SENTENCES_IN_RUN]) for at in starts]
    return [passage for passage in dict.fromkeys(sentences + runs) if len(passage.split()) >= _FEWEST_WORDS]


class Embedder:
    """A model that is pooled by the mean of its tokens. Threads may share one."""

    def __init__(self, folder: str | PathLike[str] | None = None) -> None:
        """Loads the model in `folder`, or else the default, which is downloaded once."""
        tokenizer, model = (
            hf_hub_download(REPOSITORY, name, revision=REVISION)
            if folder is None
            else str(Path(folder, name))
            for name in _FILES
        )
        self._tokenizer = Tokenizer.from_file(tokenizer).compile()
        options = onnxruntime.SessionOptions()
        # Its threads would otherwise keep the host's cores busy between steps.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        # Each task of a conversation reads the same past.
        self.embed = functools.lru_cache(_TEXTS_REMEMBERED)(self._embed)

    @staticmethod
    def similarity(one: Vectors, other: Vectors) -> float:
        """The cosine of the closest two passages, or 0 if either text has none."""
        if not len(one) or not len(other):
            return 0.0
        return max(float((other @ passage).max()) for passage in one)

    def _embed(self, text: str) -> Vectors:
        rows = []
        for passage in passages(text):
            first, *tokens, last = self._tokenizer.encode(passage, padding=None, truncation=None).ids
            for at in range(0, len(tokens), _MOST_TOKENS):
                rows.append([first, *tokens[at : at + _MOST_TOKENS], last])
        # Rows of one length need no padding, so a passage's vector does not depend on its neighbours.
        alike = (list(group) for _, group in itertools.groupby(sorted(rows, key=len), key=len))
        batches = [
            self._run(group[at : at + _BATCH]) for group in alike for at in range(0, len(group), _BATCH)
        ]
        return numpy.concatenate(batches) if batches else numpy.empty((0, 0), numpy.float32)

    def _run(self, rows: Sequence[Sequence[int]]) -> Vectors:
        ids = numpy.array(rows, numpy.int64)
        known = {
            "input_ids": ids,
            "attention_mask": numpy.ones_like(ids),
            "token_type_ids": numpy.zeros_like(ids),
        }
        tokens = self._session.run(
            None, {given.name: known[given.name] for given in self._session.get_inputs()}
        )[0]
        means = tokens.mean(axis=1)
        vectors: Vectors = means / numpy.linalg.norm(means, axis=1, keepdims=True)
        if not numpy.isfinite(vectors).all():
            raise ValueError("it gave a vector that is not finite")
        return vectors
