"""A Ray cluster that stays within this machine."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


@contextmanager
def local_cluster(gpu_count: int) -> Iterator[None]:
    """Once in a process, since Ray remembers the token that it keeps in this home folder."""
    import ray

    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, HOME=folder):
        # Without this file Ray asks the clouds' metadata addresses where it is, even with usage statistics off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        options = {"include_dashboard": False, "object_store_memory": 100 << 20, "_temp_dir": folder}
        ray.init("local", num_cpus=1, num_gpus=gpu_count, _node_ip_address="127.0.0.1", **options)
        try:
            yield
        finally:
            ray.shutdown()
