"""A model that runs in this process. It is held to valid calls, so it reads much and writes little."""

import json
import random
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from benchmarks.live.agents import INSTRUCTION, TEMPERATURE, Answers
from benchmarks.live.texts import Messages
from benchmarks.live.world import Call, Task, World

_LONGEST_ANSWER = 100
# The format in which SmolLM2 was taught to call tools.
_OPENING = '<tool_call>[{"name": "'
_FORMAT = """The output MUST strictly adhere to the following format, and NO other text MUST be included.
<tool_call>[
{"name": "func_name1", "arguments": {}}
]</tool_call>"""


class LocalModel:
    """It draws a call token by token, from the model's odds among the tokens that can still make one.

    `source` is a GGUF file, a folder, or a name at Hugging Face.
    """

    def __init__(self, source: str, answers: Answers, *, in_8_bits: bool) -> None:
        path = Path(source)
        self._source = {"pretrained_model_name_or_path": path.parent if path.is_file() else source}
        self._source |= {"gguf_file": path.name} if path.is_file() else {}
        self._tokenizer = AutoTokenizer.from_pretrained(**self._source)
        self._name, self._in_8_bits, self._answers = path.name, in_8_bits, answers
        self._spelling = cache(self._tokens)
        self._read: list[int] = []
        self._cache = DynamicCache()

    def choose(self, task: Task, messages: Messages, draw: random.Random) -> Call | None:
        chat = [{"role": "system", "content": _system_prompt(task.world)}, *map(_as_prose, messages)]
        text = self._tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        prompt, at = self._tokens(text + _OPENING), 0
        left = {
            call: self._spelling(
                _call_text(call.tool, json.dumps(tool.arguments(call))).removeprefix(_OPENING)
            )
            for tool in task.tools
            for call in tool.calls
        }
        while len(left) > 1:
            options = sorted({tokens[at] for tokens in left.values()})
            if len(options) > 1:
                logits = np.array(self._logits([*prompt, *next(iter(left.values()))[:at]], options))
                chosen = draw.choices(options, np.exp((logits - logits.max()) / TEMPERATURE).tolist())[0]
                left = {call: tokens for call, tokens in left.items() if tokens[at] == chosen}
            at += 1
        return next(iter(left))

    def write(self, messages: Messages) -> str:
        """Its likeliest free answer, for a writer of lessons."""
        text = self._tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        prompt = torch.tensor([self._tokens(text)])

        def generate() -> str:
            (tokens,) = self._model.generate(prompt, max_new_tokens=_LONGEST_ANSWER, do_sample=False)
            return self._tokenizer.decode(tokens[prompt.shape[1] :], skip_special_tokens=True)

        return self._answers.to([self._name, self._in_8_bits, text], generate)

    def tokens_in(self, text: str) -> int:
        return len(self._tokens(text))

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _logits(self, tokens: list[int], options: Sequence[int]) -> list[float]:
        question = [self._name, self._in_8_bits, tokens, options]
        return self._answers.to(question, lambda: self._compute(tokens, options))

    @torch.inference_mode()
    def _compute(self, tokens: list[int], options: Sequence[int]) -> list[float]:
        """The start that this prompt shares with the last one is not read again."""
        pairs = enumerate(zip(self._read, tokens[:-1], strict=False))
        shared = next((at for at, (old, new) in pairs if old != new), min(len(self._read), len(tokens) - 1))
        if shared < len(self._read):
            self._cache.crop(shared - len(self._read))
        model, self._read = self._model, tokens
        states = model.base_model(
            torch.tensor([tokens[shared:]]), past_key_values=self._cache, use_cache=True
        )
        return (model.get_output_embeddings().weight[options] @ states.last_hidden_state[0, -1]).tolist()

    @cached_property
    def _model(self) -> Any:
        """It is loaded only when an answer is not on disk."""
        dtype = "auto" if self._in_8_bits else torch.float32
        model = AutoModelForCausalLM.from_pretrained(**self._source, dtype=dtype)
        for parent in list(model.base_model.modules()) if self._in_8_bits else ():
            for name, child in parent.named_children():
                if isinstance(child, torch.nn.Linear):
                    setattr(parent, name, _Linear8(child))
        return torch.nn.Module.float(model).eval()  # Its own `float` refuses a model from a GGUF file.


class _Linear8(torch.nn.Module):
    """A linear layer in 8-bit integers, which an x86 processor runs several times as fast.

    Each row of weights and each token has its own scale. A few inputs are many times the others, and would
    leave those no precision, so the column of each token's largest is multiplied apart.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weights = linear.weight.detach().float()
        self._scales = weights.abs().amax(dim=1).clamp(min=1e-12) / 127
        rounded = (weights / self._scales[:, None]).round().to(torch.int8)
        self._packed, self._columns = torch.ops.onednn.qlinear_prepack(rounded, None), rounded.T.contiguous()
        self._zeros = torch.zeros(len(weights), dtype=torch.long)
        self._bias = None if linear.bias is None else linear.bias.detach().float()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs[0]
        apart = rows.abs().argmax(dim=1).unique()
        large, rest = rows[:, apart], rows.index_fill(1, apart, 0)
        scale = rest.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / 127
        rounded = (rest / scale).add_(128.5).to(torch.uint8)
        found = torch.ops.onednn.qlinear_pointwise(
            rounded,
            1.0,
            128,
            self._packed,
            self._scales,
            self._zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        )
        found.mul_(scale).addmm_(large, self._columns[apart] * self._scales)
        return (found if self._bias is None else found + self._bias)[None]


def _call_text(name: str, arguments: str) -> str:
    return f'{_OPENING}{name}", "arguments": {arguments}}}]</tool_call>'


def _as_prose(message: dict[str, Any]) -> dict[str, Any]:
    """A message with no role or field for tools, which a small model's template may lack."""
    if message["role"] == "tool":
        return {"role": "user", "content": f"Result: {message['content']}"}
    if "tool_calls" in message:
        return {"role": "assistant", "content": _call_text(**message["tool_calls"][0]["function"])}
    return message


def _system_prompt(world: World) -> str:
    tools = [
        {"name": tool.name, "description": tool.purpose}
        | ({"arguments": {tool.argument: tool.values}} if tool.argument else {})
        for tool in world.tools
    ]
    listed = f"You have access to the following tools:\n<tools>{json.dumps(tools)}</tools>"
    return f"{world.role} {INSTRUCTION}\n\n{listed}\n\n{_FORMAT}"
