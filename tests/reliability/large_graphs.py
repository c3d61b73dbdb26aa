"""Graphs with any number of nodes, in the shapes that make a careless pass quadratic. As a script it times them:

tools/test-env env PYTHONPATH=build/python:tests python -m reliability.large_graphs --nodes 10000 100000
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import anylane
import numpy as np
import tiny_models
from formats.files import node, placeholder

X = np.arange(16, dtype=np.float32).reshape(1, 4, 2, 2)


def model(lines, outputs, **constants):
    body = "\n".join(lines)
    return tiny_models.model(f"(float[1,4,2,2] t0) => ({', '.join(outputs)}) {{ {body} }}", **constants)


def chain(count, line, **constants):
    """The line makes {b} from {a}, and may use its number {i}."""
    return model([line.format(i=i, a=f"t{i}", b=f"t{i + 1}") for i in range(count)], [f"t{count}"], **constants)


def numbers(count, shape=()):
    return {f"c{i}": np.full(shape, i, np.float32) for i in range(count)}


# Each gives a model, and what its last output is for X.


def maps(count):
    return chain(count, "{b} = Add({a}, one)", one=np.float32(1)), X + count


def convolutions(count):
    weights = {f"w{i}": np.eye(4, dtype=np.float32).reshape(4, 4, 1, 1) for i in range(count)}
    return chain(count, "{b} = Conv({a}, w{i})", **weights), X


def views(count):
    return chain(count // 2, "u{i} = Transpose({a})\n {b} = Transpose(u{i})"), X


def fan(count):
    lines = [f"u{i} = Add(t0, c{i})" for i in range(count)]
    lines.append(f"y = Concat<axis = 0>({', '.join(f'u{i}' for i in range(count))})\n z = ReduceMax(y, first)")
    return model(lines, ["z"], first=np.array([0]), **numbers(count)), X + count - 1


def slices(count):
    names = [f"u{i}" for i in range(count)]
    lines = ["e = Expand(t0, shape)\n n = Neg(e)", f"{', '.join(names)} = Split<num_outputs = {count}>(n)"]
    lines += [f"v{i} = Neg(u{i})" for i in range(count)] + [f"y = Max({', '.join(f'v{i}' for i in range(count))})"]
    return model(lines, ["y"], shape=np.array([count, 4, 2, 2])), X


def outputs(count):
    lines = [f"y{i} = Add(t0, c{i})" for i in range(count)]
    return model(lines, [f"y{i}" for i in range(count)], **numbers(count)), X + count - 1


def branches(count):
    sides = (
        "then_branch = a () => (p{i}) {{ p{i} = Add({a}, one) }}, else_branch = b () => (q{i}) {{ q{i} = Neg({a}) }}"
    )
    line = "m{i} = ReduceMax({a})\n c{i} = Greater(m{i}, one)\n {b} = If<" + sides + ">(c{i})"
    return chain(count // 5, line, one=np.float32(1)), X + count // 5


def questions(count):
    """Each shape is known only to the run."""
    line = "m{i} = ReduceMin<keepdims = 0>({a})\n c{i} = Cast<to = 7>(m{i})\n s{i} = Add(c{i}, shape)\n"
    return chain(count // 4, line + "{b} = Reshape({a}, s{i})", shape=np.array(X.shape)), X


def tensorflow(count):
    nodes = [node(f"t{i + 1}", "Abs", f"t{i}") for i in range(count)]
    return (placeholder("t0") + "".join(nodes)).encode(), X


GRAPHS = [maps, convolutions, views, fan, slices, outputs, branches, questions, tensorflow]


def run(content, device):
    return list(anylane.load(content, device, threads=1).run(X).values())[-1]


def measure(content, device):
    """Processor seconds and mebibytes to load, compile and run once."""
    start, resident = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    run(content, device)
    return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - resident) / 1024


def main():
    parser = argparse.ArgumentParser(description="Times graphs with very many nodes.")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--nodes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--only", nargs="+", default=[graph.__name__ for graph in GRAPHS])
    options = parser.parse_args()
    for graph in (graph for graph in GRAPHS if graph.__name__ in options.only):
        for count in options.nodes:
            content, _ = graph(count)
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fresh:
                seconds, mebibytes = fresh.submit(measure, content, options.device).result()
            print(f"{graph.__name__:14}{count:8} nodes {seconds:7.2f} s {mebibytes:7.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
