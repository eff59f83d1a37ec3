"""Synthetic pictures: discs and squares, by day or by night."""

import csv
import json

import numpy as np
import torch
from PIL import Image
from transformers import SwinBackbone, SwinConfig

from monai_ccv.unimed import Recipe

SIDE = 64
NAMES = {1: "disc", 2: "square"}


def draw(seed, size=(SIDE, SIDE)):
    """An (H, W, 3) picture, its label map and its class. One in five lacks each shape."""
    random = np.random.default_rng(seed)
    tag = ("day", "night")[seed % 2]
    picture = np.full((*size, 3), (150, 150, 110) if tag == "day" else (30, 30, 90), float)
    mask = np.zeros(size, np.uint8)
    rows, columns = np.indices(size) / np.array(size)[:, None, None]
    centres = np.column_stack([random.permutation([0.27, 0.73]), random.uniform(0.25, 0.75, 2)])
    for value, (x, y) in enumerate(centres[:, :: random.choice([-1, 1])], 1):
        reach = random.uniform(0.13, 0.2)
        distance = (np.hypot if value == 1 else np.maximum)(abs(columns - x), abs(rows - y))
        if seed % 5 != value:
            mask[distance < reach] = value
            picture[distance < reach] = (230, 50, 50) if value == 1 else (40, 220, 60)
    picture += random.normal(0, 8, picture.shape)
    return picture.clip(0, 255).astype(np.uint8), mask, tag


def tensor(picture):
    return torch.from_numpy(picture).permute(2, 0, 1).float()


def bounds(inside):
    """Left, top, right and bottom, in pixels."""
    rows, columns = np.nonzero(inside)
    return [int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1]


def write(folder, seeds, *, masks=(), boxes=(), table=False, size=(SIDE, SIDE)):
    """A folder with masks of the values in `masks`, COCO boxes of those in `boxes`, and classes."""
    (folder / "images").mkdir(parents=True)
    rows = [("image", "class")]
    coco = {"images": [], "annotations": []}
    for seed in seeds:
        picture, mask, tag = draw(seed, size)
        name = f"{seed:03}.png"
        Image.fromarray(picture).save(folder / "images" / name)
        rows.append((name, tag))
        if masks:
            (folder / "masks").mkdir(exist_ok=True)
            Image.fromarray(mask * np.isin(mask, masks)).save(folder / "masks" / name)
        coco["images"].append({"id": seed, "file_name": name, "height": size[0], "width": size[1]})
        for value in set(boxes) & set(mask.ravel().tolist()):
            left, top, right, bottom = bounds(mask == value)
            box = {"bbox": [left, top, right - left, bottom - top], "category_id": value}
            coco["annotations"].append({"id": len(coco["annotations"]), "image_id": seed, **box})
    if masks:
        (folder / "labels.json").write_text(json.dumps({value: NAMES[value] for value in masks}))
    if boxes:
        coco["categories"] = [{"id": value, "name": NAMES[value]} for value in boxes]
        (folder / "objects.json").write_text(json.dumps(coco))
    if table:
        with (folder / "classes.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return folder


def tiny_recipe(folder):
    """The CPU recipe, shrunk, on a very small Swin with random weights."""
    torch.manual_seed(0)
    sizes = {"embed_dim": 16, "depths": [1] * 4, "num_heads": [1, 1, 2, 2], "window_size": 2}
    SwinBackbone(SwinConfig(image_size=SIDE, **sizes)).save_pretrained(folder)
    return Recipe.load(
        "cpu",
        encoder=folder,
        side=SIDE,
        width=32,
        layers=2,
        queries=4,
        text_layers=1,
        batch=8,
        steps=4,
        learning_rate=4e-3,
        encoder_rate=2e-3,
        queue=16,
        validations=2,
        precision="float32",
    )
