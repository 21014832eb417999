"""Exports a decoder from Hugging Face, with the names that Optimum gives: export.py REPOSITORY FILE.onnx"""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers


class Flat(torch.nn.Module):
    """Takes and gives the cache as a key and a value for each layer."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        out = self.model(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return out.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def main(repository: str, path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    parts = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    past = [torch.zeros(1, heads, 5, config.hidden_size // config.num_attention_heads) for _ in parts]
    axes = {"input_ids": {1: "new"}, "attention_mask": {1: "total"}, "position_ids": {1: "new"}}
    axes |= {f"past_key_values.{part}": {2: "past"} for part in parts}
    new = torch.tensor([[5, 6, 7]])
    unfinished = path.with_suffix(".partial")
    torch.onnx.export(
        Flat(model).eval(),
        (new, torch.ones(1, 8, dtype=torch.long), new.clone(), *past),
        unfinished,
        input_names=list(axes),
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes=axes,
        dynamo=False,
    )
    unfinished.replace(path)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
