"""The one check that every whole network gets."""

import anylane

from bench.compare import TOLERANCES, WHOLE, require_close, require_sensitive
from bench.reference import run_oracle
from bench.seeded import feed

HALF_ARITHMETIC = ("cooperative-matrix", "fp16")


class Case:
    """A model, two inputs, and what ONNX Runtime makes of them. Results are compared through `view`."""

    def __init__(self, source, inputs, layout=WHOLE, view=list):
        self.source, self.inputs, self.layout, self.view = source, inputs, layout, view
        self.expected = [view(outputs) for outputs in run_oracle(source, inputs)]

    def check(self, device, precision):
        """Returns Anylane's results for the first input."""
        tolerance = TOLERANCES[precision]
        require_sensitive(*self.expected[::-1], tolerance, self.layout)
        model = anylane.load(self.source, device, "fp16" if precision == "fp16" else None)
        assert (model.device.kind == "cpu") == (device == "cpu")

        session = model.session(feed(model.inputs, self.inputs[0]))
        session.run()
        results = list(session.outputs().values())
        require_close(self.view(results), self.expected[0], tolerance, self.layout)
        info = session.info()
        assert info.step_count > 0 and info.operations > 0
        assert not info.overflowed
        assert info.half_precision == (precision == "fp16" and model.device.arithmetic in HALF_ARITHMETIC)

        from_host = list(model.run(feed(model.inputs, self.inputs[1])).values())
        require_close(self.view(from_host), self.expected[1], tolerance, self.layout)
        return results
