"""PyTorch's tensors as a model's inputs and outputs."""

import anylane
import pytest
import torch
from tiny_models import model


@pytest.mark.parametrize(("name", "dtype"), [("float", torch.float32), ("bfloat16", torch.bfloat16)])
def test_takes_any_tensor_and_writes_into_one(name, dtype):
    negate = anylane.load(model(f"({name}[a,b] x) => ({name}[a,b] y) {{ y = Neg(x) }}"), "cpu")
    x = torch.arange(12, dtype=dtype).reshape(3, 4)
    for given in (x, x.T, x[:, ::2], x[:1].expand(3, 4), x.clone().requires_grad_()):
        result = torch.empty(given.shape, dtype=dtype)
        assert negate.run(given, into={"y": result})["y"] is result
        assert torch.equal(result, -given)


def test_reads_a_device_tensor(device):
    x = torch.arange(6.0).reshape(2, 3)
    assert torch.equal(torch.from_dlpack(anylane.Tensor(x.T, device)), x.T)
