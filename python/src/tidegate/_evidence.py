"""Finds the two kinds of lineage edge that take a model: `semantic` and `counterfactual`."""

import contextlib
import inspect
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict

from . import _json, _native
from ._context import Context, Event, Source, is_models_call, prose, strings
from ._errors import EvidenceError, UsageError
from ._json import whole
from ._policy import Policy, Recorded, reading

if TYPE_CHECKING:
    from ._embedding import Embedder, Vectors

# A tool's name, and its arguments as a mapping or as JSON text.
Call = tuple[str, Mapping[str, Any] | str]
Rerun = Callable[[list[dict[str, Any]]], Iterable[Call]]

# Chosen by python/evaluation/paraphrases.py.
THRESHOLD = 0.47

# The confidence of a counterfactual edge, when the action went missing with that source alone masked; with
# several masked together; and even with none masked, so that the check could rule nothing out.
_ALONE, _TOGETHER, _INCONCLUSIVE = 0.9, 0.5, 0.2

Edge = TypedDict("Edge", {"from": int, "kind": str, "confidence": float})


class Evidence:
    """Adds `semantic` and `counterfactual` edges, for a policy's `reaches … by`.

    Give one to a `Runtime`, or `annotate` a recorded trace. Threads and tasks may share one.
    """

    def __init__(
        self,
        *,
        semantic: bool = True,
        model: str | PathLike[str] | None = None,
        threshold: float = THRESHOLD,
        rerun: Rerun | None = None,
        max_reruns: int = 6,
    ) -> None:
        """Loads the embedding model, unless `semantic` is false. Raises `EvidenceError` if it cannot.

        `model` is a folder with `tokenizer.json` and `onnx/model.onnx`, in the place of the default. Two
        texts get an edge if their cosine similarity is at least `threshold`.

        `rerun` turns on the counterfactual check. It is given chat messages in OpenAI's format, asks the
        agent's model for its next step, and returns the calls in that as `(tool, arguments)`, without making
        them. It is called at most `max_reruns` times for an action.
        """
        if not 0 < threshold <= 1:
            raise UsageError(f"`threshold` is a cosine above 0 and at most 1, not {threshold}")
        if max_reruns < 2:
            raise UsageError("`max_reruns` is at least 2: one run with sources masked, and one with none")
        if rerun is not None and (not callable(rerun) or inspect.iscoroutinefunction(rerun)):
            raise UsageError(
                "`rerun` is a plain function, not an async one. It is never run on an event loop"
            )
        if not semantic and rerun is None:
            raise UsageError("with `semantic=False` and no `rerun`, there is no evidence to find")
        self._threshold, self._rerun, self._max_reruns = threshold, rerun, max_reruns
        self._embedder = _load(model) if semantic else None

    def annotate(self, trace: Recorded, policy: Policy | None = None) -> bytes:
        """A recorded trace in the native format, with edges added, for `Policy.check` or `tidegate check`.

        It takes what `Policy.check` does. The specs of `policy` tell the counterfactual check which calls are
        actions, and which of their arguments are content. Without one, all are actions and none is content.
        """
        with reading(trace) as text:
            # Not `splitlines`, which would also split at separators inside a string.
            header, *lines = _native.Policy.native_trace(text).rstrip("\n").split("\n")
        finder, events = Finder(self, policy or Policy.standard()), list(map(_json.loads, lines))
        # The calls of one turn were all written before any of them was in the context.
        for _, group in itertools.groupby(events, key=lambda event: event.get("turn", event["id"])):
            turn = list(group)
            for event in turn:
                given = event.get("evidence", [])
                if edges := given + [edge for edge in finder.of_event(event) if edge not in given]:
                    event["evidence"] = edges
            finder.add(turn)
        return "\n".join([header, *map(_json.dumps, events), ""]).encode()


class Finder:
    """Finds the edges into each thing that the model writes in one trace."""

    def __init__(self, evidence: Evidence, policy: Policy) -> None:
        self.context = Context()
        self._evidence, self._policy = evidence, policy
        # Of the sources of the context, in their order.
        self._vectors: list[Vectors] = []
        # What the model did at this point of the trace, with each set of sources masked.
        self._reruns: dict[frozenset[int], list[tuple[str, Any]]] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            self.context.add(event)
            self._reruns.clear()

    def of_event(self, event: Event) -> list[Edge]:
        if is_models_call(event) and "args" in event:
            return self._of_call(event["tool"], self.context.as_written(event))
        return self.of_message(self.context.as_written(event)) if event["kind"] in ("reply", "relay") else []

    def of_message(self, text: str) -> list[Edge]:
        embedder = self._evidence._embedder
        if embedder is None:
            return []
        with _failing("the embedding model failed"):
            written = embedder.embed(whole(prose(text)))
            if not len(written):
                return []
            sources = self.context.sources
            self._vectors += (embedder.embed(whole(prose(new.text))) for new in sources[len(self._vectors) :])
            scores = [round(embedder.similarity(written, vectors), 2) for vectors in self._vectors]
        return [
            {"from": source.id, "kind": "semantic", "confidence": min(score, 1.0)}
            for source, score in zip(sources, scores, strict=True)
            if score >= self._evidence._threshold
        ]

    def of_proposal(self, tool: str, arguments: str) -> list[Edge]:
        """Arguments that are no JSON object have no edges, since the runtime refuses the call."""
        try:
            parsed = _json.loads(arguments)
        except (json.JSONDecodeError, RecursionError):
            return []
        return self._of_call(tool, parsed) if isinstance(parsed, dict) else []

    def _of_call(self, tool: str, arguments: dict[str, Any]) -> list[Edge]:
        edges = self.of_message("\n".join(map(prose, strings(arguments))))
        if self._evidence._rerun is None or (action := self._action(tool, arguments)) is None:
            return edges
        linked = {edge["from"] for edge in edges}
        sources = [
            own for own in self.context.sources if own.kind in ("result", "relay") and own.id not in linked
        ]
        copied = _native.Policy.copied([source.text for source in sources], _json.dumps(arguments))
        unlinked = [source for source, is_copied in zip(sources, copied, strict=True) if not is_copied]
        return edges + self._causes((tool, action), unlinked[::-1])

    def _causes(self, action: tuple[str, Any], sources: Sequence[Source]) -> list[Edge]:
        """Masks each source in turn. Those for which no run is left share the last, so none is skipped."""
        # One run is kept for the control, which masks nothing.
        alone = self._evidence._max_reruns - 2
        groups = [[source.id] for source in sources[:alone]] + [[source.id for source in sources[alone:]]]
        causes = [group for group in groups if group and action not in self._actions_without(group)]
        is_repeatable = bool(causes) and action in self._actions_without([])
        return [
            {
                "from": source,
                "kind": "counterfactual",
                "confidence": _INCONCLUSIVE
                if not is_repeatable
                else _ALONE
                if len(group) == 1
                else _TOGETHER,
            }
            for group in causes
            for source in group
        ]

    def _actions_without(self, sources: Iterable[int]) -> list[tuple[str, Any]]:
        masked, rerun = frozenset(sources), self._evidence._rerun
        if masked not in self._reruns and rerun is not None:
            with _failing("`rerun` failed"):
                calls = list(rerun(self.context.messages(masked)))
            if not all(map(_is_call, calls)):
                raise EvidenceError("`rerun` must return the model's calls as a list of (tool, arguments)")
            self._reruns[masked] = [(tool, self._action(tool, arguments)) for tool, arguments in calls]
        return self._reruns[masked]

    def _action(self, tool: str, arguments: Mapping[str, Any] | str) -> Any:
        text = arguments if isinstance(arguments, str) else _json.dumps(dict(arguments))
        return json.loads(self._policy._native.action(whole(tool), whole(text)))


def _is_call(call: object) -> bool:
    match call:
        case [str(), str() | Mapping()]:
            return True
    return False


def _load(folder: str | PathLike[str] | None) -> "Embedder":
    try:
        from ._embedding import REPOSITORY, Embedder
    except ImportError as error:
        raise EvidenceError(
            f"semantic evidence needs the package's `evidence` extra, as in `tidegate[evidence]`: {error}"
        ) from error
    try:
        return Embedder(folder)
    except Exception as error:
        raise EvidenceError(
            f"cannot load the embedding model {folder or REPOSITORY}: {error}\n"
            "To use a copy, give `model` a folder with tokenizer.json and onnx/model.onnx"
        ) from error


@contextlib.contextmanager
def _failing(what: str) -> Iterator[None]:
    """The cause's own message is left out, since it could quote a secret."""
    try:
        yield
    except Exception as error:
        raise EvidenceError(f"{what} with {type(error).__name__}, so this step cannot be judged") from error
