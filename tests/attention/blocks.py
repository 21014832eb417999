"""A transformer's parts as ONNX graphs, what they give in float64, and what Systile makes of them."""

import json
import math
from pathlib import Path

import numpy as np
from quality.small_models import Network

import systile

erf = np.vectorize(math.erf)


def softmax(x):
    """A row that is all -inf gives zeros."""
    largest = x.max(-1, keepdims=True)
    powers = np.exp(x - np.where(np.isfinite(largest), largest, 0))
    return powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)


def normalised(x, centres=True, epsilon=1e-5):
    x = x.astype(np.float64)
    x = x - x.mean(-1, keepdims=True) if centres else x
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)


def gelu(x):
    return x * (1 + erf(x / math.sqrt(2))) / 2


def decibels(got, want):
    return 10 * np.log10(np.sum(np.square(want)) / max(np.sum(np.square(got - want)), 1e-300))


def with_memories(**sizes):
    """The default array with other memories. Only `ref` runs it, since its simulator is not built."""
    given = json.loads((Path(__file__).parents[2] / "isa/presets/pynq-z2.json").read_text())
    Path("custom.json").write_text(json.dumps(given | sizes | {"name": "custom"}))
    return "custom.json"


class Block(Network):
    def __init__(self):
        super().__init__(opset=23)

    def list(self, *integers):
        return np.array(integers, np.int64)

    def heads(self, x, count, depth):
        return self.Transpose(self.Reshape(x, self.list(1, -1, count, depth)), perm=[0, 2, 1, 3])

    def attend(self, q, k, v, scale, mask=None):
        scores = self.Mul(self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2])), scale)
        weights = self.Softmax(scores if mask is None else self.Add(scores, mask), axis=-1)
        return self.MatMul(self.Where(self.IsNaN(weights), 0, weights), v)

    def run(self, output, arch="pynq-z2", devices=("ref", "rtl"), host=(), **options):
        """Every device must give the same bytes, and only the operators in `host` may run on the host."""
        self.save(output)
        options = {"calibrate": self.feed, "min_sqnr": 0, "tune": False} | options
        self.program = systile.compile("net.onnx", arch=arch, **options)
        assert {node.op for node in self.program.host_ops} <= set(host), self.program.host_ops
        results = [
            systile.InferenceSession(self.program, device=each).run(None, self.feed)[0] for each in devices
        ]
        for other in results[1:]:
            np.testing.assert_array_equal(other, results[0])
        return results[0].astype(np.float64)
