"""Running a sentence model with onnxruntime."""

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers

_MOST_TOKENS = 256
_MOST_THREADS = 8
_WORTH_THREADS = 8


class OnnxModel:
    def __init__(self, weights: Path, tokenizer: Path, pooling: Path) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get(
            "pooling_mode_cls_token"
        )

    def encode(self, texts: Sequence[str]) -> list[Any]:
        """One text a run: a quantised model scales a whole batch, whose texts would alter each other."""
        if len(texts) < _WORTH_THREADS:
            return list(map(self._encode_one, texts))
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            return list(pool.map(self._encode_one, texts))

    def _encode_one(self, text: str) -> Any:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run([self._output], {name: known[name] for name in self._inputs})[0][0]
        if states.ndim == 1:
            return states
        return states[0] if self._first_token else states.mean(axis=0)
