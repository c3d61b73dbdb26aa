"""What the tests of the torch.compile backend share."""

import anylane.torch  # noqa: F401
import torch


def compiled(function, device, **options):
    torch.compiler.reset()
    return torch.compile(function, backend="anylane", fullgraph=True, options={"device": device, **options})


def assert_close(ours, theirs, bound, floor=0.0, name=""):
    """In the L2 norm."""
    ours, theirs = ours.detach().double(), theirs.detach().double()
    assert ours.shape == theirs.shape
    assert (ours - theirs).norm() <= bound * theirs.norm() + floor, name


def assert_same_gradients(network, reference, bound):
    pairs = zip(network.named_parameters(), reference.parameters(), strict=True)
    gradients = {name: (ours.grad, theirs.grad) for (name, ours), theirs in pairs if theirs.grad is not None}
    whole = torch.cat([theirs.flatten() for _, theirs in gradients.values()]).norm()
    assert whole > 0
    for name, (ours, theirs) in gradients.items():
        assert_close(ours, theirs, bound, 1e-6 * whole, name)
