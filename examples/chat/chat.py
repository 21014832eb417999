"""A chat with SmolLM2-135M-Instruct, which shows what each answer would cost on a KV260."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import systile

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
END = "<|im_end|>"
SYSTEM = f"<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face{END}"
EXCHANGES = {
    "Hello! Who are you?": "I am SmolLM, a small language model. How can I help you today?",
    "What is 12 * 7?": "12 * 7 = 84.",
    "Give me three tips for sleep.": "1. Keep regular hours.\n2. Avoid coffee at night.\n3. Dim the lights.",
    "Write a Python function that adds numbers.": "```python\ndef add(a, b):\n    return a + b\n```",
}


def turn(question: str) -> str:
    return f"\n<|im_start|>user\n{question}{END}\n<|im_start|>assistant\n"


def calibration() -> list[str]:
    """A chat, for its special tokens, and some prose."""
    chat = SYSTEM + "".join(turn(question) + answer + END for question, answer in EXCHANGES.items())
    prose = " ".join((Path(__file__).parents[2] / "LICENSE").read_text().split())
    return [chat, *(SYSTEM + turn(prose[start : start + 900]) for start in (1000, 3000, 5000))]


def questions(given: list[str]) -> Iterator[str]:
    for question in given:
        print(f"> {question}")
        yield question
    while not given:
        try:
            yield input("> ")
        except EOFError:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="what export.py makes of it")
    parser.add_argument("--say", action="append", default=[], help="a message, in place of the keyboard's")
    parser.add_argument("--device", default="ref")
    parser.add_argument("--context", type=int, default=512)
    parser.add_argument("--max-new-tokens", type=int, default=100)
    parser.add_argument("--temperature", type=float, default=0)
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    print("Compiling...", file=sys.stderr)
    generator = systile.Generator(
        arguments.model,
        arch="kv260",
        device=arguments.device,
        context=arguments.context,
        tokenizer=tokenizer,
        calibrate=calibration(),
    )
    hertz = generator.architecture["clock_mhz"] * 1e6
    stop, opening = [tokenizer.token_to_id(END)], SYSTEM
    for question in questions(arguments.say):
        answer = generator.stream_text(
            opening + turn(question), arguments.max_new_tokens, temperature=arguments.temperature, stop=stop
        )
        for piece in answer:
            print(piece, end="", flush=True)
        cycles = generator.estimate(generator.position - 1)
        print(
            f"\n[an estimated {cycles:,} cycles a token, or {hertz / cycles:.0f} tokens a second; "
            f"{generator.position} of {generator.context} tokens used]"
        )
        opening = ""


if __name__ == "__main__":
    try:
        main()
    except systile.Error as error:
        sys.exit(f"error: {error}")
