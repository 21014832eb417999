"""Text from a language model."""

import json
import operator
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

from . import _core
from ._architecture import ArchitectureLike, architecture_json
from ._messages import note, require_compiler, warn
from ._program import HostOp
from ._tensors import Array, to_array

TextLike: TypeAlias = str | Iterable[SupportsIndex]


@dataclass(frozen=True)
class StepReport:
    """What it took to get the latest logits."""

    launches: int
    # The hardware's counter; None on ref.
    cycles: int | None
    estimated_cycles: int
    seconds: float
    # The part of `seconds` that was not spent waiting for the device, and what the host sent and fetched.
    host_seconds: float
    host_bytes: int
    # Values that lay far beyond the calibrated ranges.
    saturated: int


def _load_tokenizer(tokenizer: Any) -> Any:
    if not isinstance(tokenizer, str | os.PathLike):
        return tokenizer
    try:
        import tokenizers
    except ImportError:
        raise _core.Error("text needs Hugging Face's tokenizers; pip install 'systile[text]'") from None
    try:
        return tokenizers.Tokenizer.from_file(os.fspath(tokenizer))
    except Exception as error:  # It raises nothing narrower.
        raise _core.Error(f"{tokenizer}: is not a tokenizer.json that can be read: {error}") from None


class Generator:
    """One sequence of tokens, whose keys and values stay on the device.

    model: the path of an ONNX decoder, as Optimum exports it.
    calibrate: sequences of ordinary text, with a thousand tokens or so in all.
    context: the most tokens in the sequence.
    tokenizer: a tokenizers.Tokenizer, or the path of a tokenizer.json. With it, a str may stand for tokens.
    check_races: has ref check every launch for races, which is slower.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        calibrate: str | Iterable[TextLike],
        arch: ArchitectureLike = None,
        device: str = "ref",
        context: int = 256,
        tokenizer: Any = None,
        check_races: bool = False,
    ) -> None:
        require_compiler()
        self.tokenizer = _load_tokenizer(tokenizer)
        texts = [calibrate] if isinstance(calibrate, str) else calibrate
        sequences = [self._tokens(text, is_start=True) for text in texts]
        architecture = architecture_json(arch)
        self._native = _core.Generator.open(
            model, architecture, device, context, sequences, check_races, note
        )
        self.architecture: dict[str, Any] = json.loads(architecture)
        self.context, self.vocabulary = self._native.sizes()
        self.host_ops = [HostOp(*row) for row in self._native.host_ops()]
        self._has_warned = False
        self._lock = threading.Lock()

    @property
    def position(self) -> int:
        """The tokens so far."""
        return self._native.position()

    @property
    def last_run(self) -> StepReport:
        return StepReport(*self._native.last_run())

    def step(self, tokens: TextLike) -> Array:
        """Appends the tokens, and gives the logits after the last, of shape (vocabulary,)."""
        self._append(tokens)
        with self._lock:
            logits = to_array(self._native.logits())
        self._check_ranges()
        return logits

    def stream(
        self,
        prompt: TextLike,
        max_new_tokens: int = 20,
        *,
        temperature: float = 0,
        top_p: float = 1,
        seed: int = 0,
        stop: Iterable[int] = (),
    ) -> Iterator[int]:
        """Appends the prompt, and then yields and appends each new token. A `stop` token is the last.

        temperature: 0 always takes the likeliest token.
        top_p: draws among the fewest likeliest tokens that have this share of the probability.
        """
        sampler, stops = _core.Sampler(temperature, top_p, seed % 2**64), set(stop)
        self._append(prompt)

        def tokens() -> Iterator[int]:
            for _ in range(max_new_tokens):
                with self._lock:
                    token = self._native.next(sampler)
                self._check_ranges()
                yield token
                if token in stops:
                    return

        return tokens()

    def generate(self, prompt: TextLike, max_new_tokens: int = 20, **sampling: Any) -> list[int]:
        """All that `stream` yields."""
        return list(self.stream(prompt, max_new_tokens, **sampling))

    def stream_text(self, prompt: TextLike, max_new_tokens: int = 20, **sampling: Any) -> Iterator[str]:
        """As `stream`, in pieces of text, and without special tokens."""
        tokenizer = self._required_tokenizer()
        return _decoded(tokenizer, self.stream(prompt, max_new_tokens, **sampling))

    def reset(self) -> None:
        """Starts a new sequence."""
        with self._lock:
            self._native.reset()

    def estimate(self, position: int = 1) -> int:
        """The cycles for one token at that position."""
        return self._native.estimate(position)

    def _required_tokenizer(self) -> Any:
        if self.tokenizer is None:
            raise _core.Error("text needs a tokenizer; give the Generator tokenizer='tokenizer.json'")
        return self.tokenizer

    def _tokens(self, text: TextLike, is_start: bool) -> list[int]:
        if isinstance(text, str):
            return list(self._required_tokenizer().encode(text, add_special_tokens=is_start).ids)
        try:
            return [operator.index(token) for token in text]
        except TypeError:
            raise _core.Error(f"a sequence is a str or a list of integers, and not {text!r:.60}") from None

    def _append(self, text: TextLike) -> None:
        tokens = self._tokens(text, is_start=self.position == 0)
        with self._lock:
            self._native.append(tokens)

    def _check_ranges(self) -> None:
        if self.last_run.saturated > 0 and not self._has_warned:
            self._has_warned = True
            warn(
                f"by token {self.position}, values lay far beyond the calibrated ranges and were clamped; "
                "calibrate on more text like this"
            )


def _decoded(tokenizer: Any, tokens: Iterable[int]) -> Iterator[str]:
    """A token's text may depend on the one before, and a character may take several."""
    window: list[int] = []
    shown = ""
    for token in tokens:
        window.append(token)
        text = tokenizer.decode(window)
        if text != shown and not text.endswith("\N{REPLACEMENT CHARACTER}"):
            yield text[len(shown) :]
            window = window[-8:]
            shown = tokenizer.decode(window)
    if rest := tokenizer.decode(window)[len(shown) :]:
        yield rest
