"""Small generated data sets of discs, squares and triangles, in ultralytics' formats."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

CORNERS = {"disc": 24, "square": 4, "triangle": 3}


def draw_picture(random: np.random.Generator, size: int, kinds: list[int]) -> tuple[Image.Image, list[np.ndarray]]:
    """Bright shapes on dark noise, each in a quarter of its own unless it is alone, and their outlines from 0 to 1."""
    picture = Image.fromarray(random.integers(0, 90, (size, size, 3), np.uint8))
    outlines = []
    for kind, quarter in zip(kinds, random.permutation(4), strict=False):
        room = 1 if len(kinds) == 1 else 0.5
        radius = room * random.uniform(0.3, 0.48)
        centre = random.uniform(radius, room - radius, 2) + (1 - room) * np.array(divmod(quarter, 2))
        count = list(CORNERS.values())[kind]
        angles = 2 * np.pi * (np.arange(count) + 0.5) / count + np.pi / 2
        outlines.append(centre + radius * np.stack([np.cos(angles), np.sin(angles)], 1))
        colour = tuple(random.integers(130, 256, 3).tolist())
        ImageDraw.Draw(picture).polygon((outlines[-1] * size).flatten().tolist(), colour)
    return picture, outlines


def label_line(task: str, kind: int, outline: np.ndarray) -> str:
    low, high = outline.min(0), outline.max(0)
    numbers = outline.flatten() if task == "segment" else [*(low + high) / 2, *(high - low)]
    return " ".join([str(kind), *(f"{number:.5f}" for number in numbers)])


def write_shapes(folder: Path, task: str, size: int, counts: dict[str, int]) -> Path:
    """`counts` has the pictures for "train" and "val". Gives what `data=` takes."""
    random = np.random.default_rng(0)
    for split, count in counts.items():
        for index in range(count):
            kinds = [index % 3] if task == "classify" else random.integers(0, 3, random.integers(1, 4)).tolist()
            picture, outlines = draw_picture(random, size, kinds)
            home = folder / split / (list(CORNERS)[kinds[0]] if task == "classify" else "images")
            home.mkdir(parents=True, exist_ok=True)
            picture.save(home / f"{index}.bmp")
            if task != "classify":
                (folder / split / "labels").mkdir(exist_ok=True)
                lines = [label_line(task, *shape) for shape in zip(kinds, outlines, strict=True)]
                (folder / split / "labels" / f"{index}.txt").write_text("\n".join(lines))
    if task == "classify":
        return folder
    description = {"path": str(folder), "train": "train/images", "val": "val/images", "names": list(CORNERS)}
    (folder / "shapes.yaml").write_text(json.dumps(description))
    return folder / "shapes.yaml"
