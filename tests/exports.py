"""Boxes written as each outlining tool exports them. A box is a label, then left, top, right and bottom."""

import base64
import io
import json
from itertools import groupby

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask

ROWS, COLUMNS = 24, 40


def filled(box):
    _, left, top, right, bottom = box
    mask = np.zeros((ROWS, COLUMNS), dtype=np.uint8)
    mask[top:bottom, left:right] = 1
    return mask


def corners(box, unit=(1, 1)):
    _, left, top, right, bottom = box
    return (np.array([(left, top), (right, top), (right, bottom), (left, bottom)]) / unit).tolist()


def encoded(picture, kind="PNG"):
    stream = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(stream, kind)
    return stream.getvalue()


def runs(values):
    return [0] * int(values[0]) + [len(list(run)) for _, run in groupby(values)]


def labelme(boxes):
    shapes = []
    for number, box in enumerate(boxes):
        label, left, top, right, bottom = box
        patch = base64.b64encode(encoded(filled(box)[top:bottom, left:right])).decode()
        kinds = [
            {"shape_type": "polygon", "points": corners(box)},
            {"shape_type": "mask", "points": [[left, top], [right - 1, bottom - 1]], "mask": patch},
            {"shape_type": "oriented_rectangle", "points": corners(box)},
            {"shape_type": "rectangle", "points": corners(box)[::-2]},
        ]
        shapes.append({"label": label} | kinds[number % 4])
    content = {"shapes": shapes, "imagePath": "a.png", "imageHeight": ROWS, "imageWidth": COLUMNS}
    return {"a.json": json.dumps(content, ensure_ascii=False)}


def coco(boxes):
    names, items = list(dict.fromkeys(box[0] for box in boxes)), []
    for number, box in enumerate(boxes):
        kinds = [
            [np.ravel(corners(box)).tolist()],
            {"size": [ROWS, COLUMNS], "counts": coco_mask.encode(filled(box).copy("F"))["counts"].decode()},
            {"size": [ROWS, COLUMNS], "counts": runs(filled(box).T.ravel())},
        ]
        item = {"image_id": 4, "category_id": names.index(box[0]), "segmentation": kinds[number % 3]}
        items.append(item | {"iscrowd": int(number % 3 > 0)})
    content = {
        "images": [{"id": 4, "file_name": "a.png", "height": ROWS, "width": COLUMNS}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": items,
    }
    return {"annotations/instances.json": json.dumps(content, ensure_ascii=False)}


def cvat(boxes):
    """The shapes are listed from the top one down, so that only `z_order` tells which is which."""
    shapes = []
    for number, box in enumerate(boxes):
        label, left, top, right, bottom = box
        rows, columns = bottom - top, right - left
        kinds = [
            f'polygon points="{";".join(f"{x},{y}" for x, y in corners(box))}"',
            f'mask left="{left}" top="{top}" width="{columns}" height="{rows}" rle="0, {rows * columns}"',
            f'box xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"',
        ]
        shapes.insert(0, f'<{kinds[number % 3]} label="{label}" z_order="{4 * number - 2}"/>\n')
    image = f'<image name="a.png" width="{COLUMNS}" height="{ROWS}">\n{"".join(shapes)}</image>'
    return {"annotations.xml": f"<annotations>\n{image}</annotations>"}


def yolo(boxes):
    names = list(dict.fromkeys(box[0] for box in boxes))
    lines = [[names.index(box[0]), *np.ravel(corners(box, (COLUMNS, ROWS))).round(6)] for box in boxes]
    return {
        "labels/a.txt": "".join(" ".join(map(str, line)) + "\n" for line in lines),
        "data.yaml": "names:\n" + "".join(f"  {number}: {name}\n" for number, name in enumerate(names)),
    }


def brush(mask):
    """Label Studio's bits: the count, the depth and four widths of a length, then repeats of 8-bit values."""
    values = np.repeat(255 * mask.ravel(), 4)
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{width - 1:04b}" for width in (3, 4, 8, 16))
    bits += f"0{0:02b}{1:03b}{values[0]:08b}{values[1]:08b}"  # Two values written out.
    bits += "".join(f"111{len(list(run)) - 1:016b}{value:08b}" for value, run in groupby(values[2:]))
    return np.packbits(list(map(int, bits))).tolist()


def studio_regions(boxes):
    for number, box in enumerate(boxes):
        (x, y), _, (right, bottom), _ = points = corners(box, (COLUMNS / 100, ROWS / 100))
        yield [
            {"points": points, "polygonlabels": [box[0]]},
            {"format": "rle", "rle": brush(filled(box)), "brushlabels": [box[0]]},
            {"x": x, "y": y, "width": right - x, "height": bottom - y, "rectanglelabels": [box[0]]},
        ][number % 3]


def label_studio(boxes):
    size = {"original_width": COLUMNS, "original_height": ROWS}
    results = [{"id": str(n), "value": value} | size for n, value in enumerate(studio_regions(boxes))]
    wrong = {"result": [{"value": next(studio_regions([("guess", 0, 0, 9, 9)]))} | size]}
    task = {
        "data": {"image": "/data/upload/3/0f3a9c1e-a.png"},
        "annotations": [
            {"result": [*results, {"value": {"choices": ["x"]}}]},
            wrong | {"was_cancelled": True},
        ],
        "predictions": [wrong],
    }
    return {"project-3.json": json.dumps([task], ensure_ascii=False)}


def label_studio_min(boxes):
    regions = [
        value | {"original_width": COLUMNS, "original_height": ROWS} for value in studio_regions(boxes)
    ]
    task = {"scan": "/data/local-files/?d=My%20scans/a.png", "annotation_id": 1, "label": regions}
    return {"project-3.json": json.dumps([task], ensure_ascii=False)}


WRITERS = (labelme, coco, cvat, yolo, label_studio, label_studio_min)
