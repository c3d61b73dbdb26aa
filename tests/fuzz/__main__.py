"""Runs fuzz targets in turn, each on the corpus that it has grown so far. `make fuzz` builds them and calls this."""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import SEEDS, dictionary

LENGTH_LIMIT = 16384
# Large allocations fail, as they would on a small machine, rather than take the fuzzer's time.
SANITIZER = "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=32:malloc_context_size=0"


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(build, target, seconds):
    """Gives whether the target found nothing."""
    corpus, log = build / "corpus" / target, build / f"{target}.log"
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for number, seed in enumerate(SEEDS[target]()):
            if len(seed) <= LENGTH_LIMIT:
                (corpus / f"seed{number}").write_bytes(seed)
    options = [f"-max_total_time={seconds}", f"-max_len={LENGTH_LIMIT}", f"-dict={build / 'words'}", "-timeout=60"]
    options += [f"-artifact_prefix={build}/{target}-", "-malloc_limit_mb=2000000000", "-close_fd_mask=3"]
    start = processor_seconds()
    with tempfile.TemporaryDirectory() as cache, log.open("w") as stream:
        settings = os.environ | {"FUZZ_TARGET": target, "ANYLANE_CACHE": cache, "ASAN_OPTIONS": SANITIZER}
        command = [build / "bin" / "fuzz", *options, "-print_final_stats=1", corpus]
        status = subprocess.run(command, env=settings, stderr=stream, check=False).returncode
    executions = sum(map(int, re.findall(r"executed_units: (\d+)", log.read_text(errors="replace"))))
    outcome = f"FAILED; see {log}" if status else "nothing found"
    print(f"{target}: {processor_seconds() - start:.0f} s of CPU, {executions} executions, {outcome}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of the fuzzing build")
    parser.add_argument("--targets", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--seconds", type=int, default=1200, help="for each target")
    options = parser.parse_args()
    (options.build / "words").write_text(dictionary())
    return [fuzz(options.build, target, options.seconds) for target in options.targets].count(False)


if __name__ == "__main__":
    sys.exit(main())
