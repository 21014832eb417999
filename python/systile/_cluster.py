"""Runs independent tasks on a Ray cluster. Ray schedules them, and repeats those of a worker that is lost."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from . import _core
from ._compiler import open_model
from ._messages import note
from ._options import ModelLike, options_of, path_or_bytes
from ._tensors import Array, to_array

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

RETRIES = 8
# Tasks that wait in Ray for each processor. More would only hold their data in memory.
BACKLOG = 4

# What each address that was given turned out to be, in Ray's own spelling.
_resolved: dict[str, str] = {}


def show_progress(stage: str, done: int, total: int) -> None:
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        print(f"\r{stage}: {done} of {total}", end="\n" if done == total else "", file=sys.stderr, flush=True)


class Cluster(Generic[Shared]):
    """`shared` goes to each machine once."""

    def __init__(self, address: str, shared: Shared) -> None:
        try:
            import ray
        except ImportError:
            raise _core.Error(
                "ray= needs Ray, here and on each machine: pip install 'systile[ray]'"
            ) from None
        if not ray.is_initialized():
            try:
                ray.init(address)
            except ConnectionError as error:
                raise _core.Error(f"cannot reach a Ray cluster at {address}: {error}") from None
            _resolved[address] = ray.get_runtime_context().gcs_address
        connected = ray.get_runtime_context().gcs_address
        if address != "auto" and connected not in (address, _resolved.get(address)):
            raise _core.Error(
                f"Ray is already connected to {connected}, and ray= names {address}; "
                'call ray.shutdown() first, or give ray="auto" to use that connection'
            )
        self._ray = ray
        self._shared = ray.put(shared)

    def processors(self) -> int:
        return max(1, int(self._ray.cluster_resources().get("CPU", 1)))

    def map(
        self, function: Callable[[Shared, Item], Result], items: Iterable[Item], stage: str, total: int
    ) -> list[Result]:
        """In the order of the items."""
        task = self._ray.remote(max_retries=RETRIES)(function)
        pending: dict[Any, int] = {}
        results: dict[int, Result] = {}

        def collect() -> None:
            (finished,), _ = self._ray.wait(list(pending))
            results[pending.pop(finished)] = self._ray.get(finished)
            show_progress(stage, len(results), total)

        try:
            most = BACKLOG * self.processors()
            for index, item in enumerate(items):
                pending[task.remote(self._shared, item)] = index
                if len(pending) >= most:
                    collect()
            while pending:
                collect()
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None
        finally:
            for unwanted in pending:
                self._ray.cancel(unwanted)
        return [results[index] for index in range(len(results))]


@dataclass(frozen=True)
class PortableModel:
    """A model and its options, with no file that another machine would lack."""

    contents: bytes
    options: dict[str, Any]

    @classmethod
    def of(
        cls, model: ModelLike, native: "_core.Model", options: _core.Options, given: dict[str, Any]
    ) -> "PortableModel":
        source = path_or_bytes(model)
        kept = {key: value for key, value in given.items() if key not in ("calibrate", "preprocessing")}
        if options.calibration:
            samples = native.samples(options.calibration)
            kept["calibrate"] = [feed_of(samples, index) for index in range(samples.count())]
            kept["shapes"] = {name: shape for name, _, shape in samples.inputs()} | dict(
                given.get("shapes") or {}
            )
        return cls(source if isinstance(source, bytes) else Path(source).read_bytes(), kept)

    def job(self) -> tuple["_core.Job", _core.Options]:
        options = options_of(note, **self.options)
        return _core.Job.of(open_model(self.contents, options)[0]), options


def feed_of(samples: _core.Samples, index: int) -> dict[str, Array]:
    tensors = samples.read(index)
    return {name: to_array(tensor) for (name, _, _), tensor in zip(samples.inputs(), tensors, strict=True)}
