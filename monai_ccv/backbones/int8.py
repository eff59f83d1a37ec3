"""DINOv2's layers in 8-bit arithmetic, for ONNX Runtime on a CPU.

The graph is written out because exporting and quantising it would add seconds to every start.
"""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators
_LARGEST = 63  # sums of larger weights overflow on processors without VNNI


class Int8Layers:
    """Gives the tokens after each of `depths` layers, counted from 1."""

    def __init__(self, layers: Iterable[Any], heads: int, depths: Sequence[int]) -> None:
        graph, states = _Graph(), ["tokens"]
        for layer in layers:
            attention, mlp, x = layer.attention, layer.mlp, states[-1]
            y = graph.norm(x, layer.norm1)
            qkv = (graph.linear(y, getattr(attention, f"{part}_proj")) for part in "qkv")
            y = graph.add("MultiHeadAttention", *qkv, num_heads=heads, domain=_RUNTIME)
            x = graph.add("Add", x, graph.linear(y, attention.o_proj, layer.layer_scale1.lambda1))
            y = graph.linear(graph.norm(x, layer.norm2), mlp.fc1)
            y = graph.add("FastGelu", y, domain=_RUNTIME)
            states.append(graph.add("Add", x, graph.linear(y, mlp.fc2, layer.layer_scale2.lambda1)))
        self._model = graph.finish(states[0], [states[depth] for depth in depths])

    def __call__(self, tokens: Tensor) -> list[Tensor]:
        """(N, tokens, width), one picture at a time: the scales come from the whole batch."""
        session = _session(self._model, torch.get_num_threads())
        each = (session.run(None, {"tokens": one.numpy()}) for one in tokens.float().split(1))
        return [torch.cat([*map(torch.from_numpy, some)]) for some in zip(*each, strict=True)]


class _Graph:
    """Collects nodes. Each method returns the name of its result."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else self._weight(one) for one in inputs]
        result = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def norm(self, x: str, layer: nn.LayerNorm) -> str:
        return self.add("LayerNormalization", x, layer.weight, layer.bias, epsilon=layer.eps)

    def linear(self, x: str, layer: nn.Linear, gain: Tensor | float = 1.0) -> str:
        scale = layer.weight.abs().amax(1) / _LARGEST
        weight = (layer.weight.T / scale).round().to(torch.int8)
        inputs = x, weight, scale * gain, "", layer.bias * gain
        return self.add("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)

    def finish(self, source: str, results: Sequence[str]) -> bytes:
        first, *last = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in (source, *results)
        )
        graph = helper.make_graph(self._nodes, "layers", [first], last, self._weights)
        operators = helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)
        return helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString()

    def _weight(self, tensor: Tensor) -> str:
        name = f"weight{len(self._weights)}"
        self._weights.append(numpy_helper.from_array(tensor.numpy(force=True), name))
        return name


@lru_cache(2)
def _session(model: bytes, threads: int) -> Any:
    # Otherwise it reports its use to Microsoft, from the moment that it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the host had imported it
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch needs the cores
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
