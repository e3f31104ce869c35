"""Coverage-guided fuzzing of the outline and list parsers. It needs atheris, and is run by hand.

    python -m tests.fuzz_outlines json -max_total_time=600

The targets are json, cvat, yolo, lists and pictures; further arguments are libFuzzer's. An input may be read
or refused. Any other exception, a failed allocation, 2 GB of memory or 5 s of processor time is a finding,
which libFuzzer saves in the current folder.
"""

import json
import signal
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import atheris
import numpy as np
from PIL import Image, ImageFilter

from tests import exports

with atheris.instrument_imports(include=["sonoswitch"]):
    from sonoswitch.scripts.errors import UserError, causes
    from sonoswitch.scripts.formats.masks import is_unedited, write_mask
    from sonoswitch.scripts.formats.outlines import annotations, label_names
    from sonoswitch.scripts.formats.outlines.reader import read_regions
    from sonoswitch.scripts.formats.outlines.region import OutlineRef
    from sonoswitch.scripts.formats.scan import Scan

SCAN = Scan(Path("a.png"), (exports.ROWS, exports.COLUMNS))
BOXES = [
    ("gland", 2, 3, 30, 20),
    ("nodule", 5, 6, 12, 11),
    ("__ignore__", 20, 1, 38, 9),
    ("gland", 1, 1, 4, 4),
]
ODD_VALUES = [None, True, -1, 0, 2**31, 2**70, 1e308, float("nan"), "", "x", [], {}, [[]], [0] * 7]


class HangError(BaseException):
    """Not an `Exception`, which the readers would turn into a refusal."""


@contextmanager
def refusal_allowed():
    try:
        yield
    except UserError as error:
        if any(isinstance(cause, MemoryError) for cause in causes(error)):
            raise


def read_outline(path, entry=""):
    with refusal_allowed():
        for region in read_regions(
            path.parent, OutlineRef(path.name, entry), SCAN, contours="fill", legend={"100": 0, "200": 0}
        ):
            assert (region.mask.shape, region.mask.dtype, type(region.label)) == (SCAN.shape, bool, str)


def read_export(path):
    annotations._parse.cache_clear()  # Two inputs of one size may be written within one tick of the clock.
    with refusal_allowed():
        for entry in annotations.read_drawings(path):
            read_outline(path, entry)


def read_yolo(path):
    read_outline(path, "gland\nnodule\nignore")
    for name in ("data.yaml", "classes.txt"):
        with refusal_allowed():
            label_names.read_yolo_names(path := path.replace(path.with_name(name)))
            label_names.read_yolo_folders(path)


def read_lists(path):
    """The input takes each name in turn, in a folder with three images."""
    with atheris.instrument_imports(include=["sonoswitch"]):
        from sonoswitch.scripts.dataset.discovery import open_folder
    for name in ("test.txt", "train.csv", "splits.json", "dataset.json", "labelmap.txt", None):
        with refusal_allowed():
            open_folder(path.parent)
        path = path.replace(path.with_name(name)) if name else path.unlink()


def read_picture(path):
    read_outline(path)
    is_unedited(path)


def texts(*writers):
    return [text.encode() for writer in writers for text in writer(BOXES).values()]


def list_seeds(folder):
    for name in ("a.png", "b c.png", "1.png", "a_mask.png"):
        (folder / name).touch()
    return [
        b'a.png\r\n"b c"\n1 0\n',
        b"Title;;\nimage;mask;patient;set;note\na.png;a_mask.png;0;test;x\n1;;7;train\n",
        b'image,split\n"b c.png",val\na,train\n',
        b'{"train": ["a.png", 1], "test": ["b c"]}',
        b'{"labels": {"background": 0, "nodule": 1, "both": [1, 2], "ignore": 2}}',
        b"# label:color_rgb:parts:actions\nbackground:0,0,0::\nnodule:250,50,83::\n",
    ]


def picture_seeds(folder):
    first, second = map(exports.filled, BOXES[:2])
    write_mask(folder / "sealed.png", first + second)
    white = Image.fromarray(255 * first)
    colours = Image.open(folder / "sealed.png").convert("RGB")
    pictures = [first + second, 100 * (first + second), first + 254 * second, 65535 * first.astype(np.uint16)]
    pictures += [colours, np.dstack([0 * first] * 3 + [255 * first]), white.filter(ImageFilter.CONTOUR)]
    pictures += [picture.filter(ImageFilter.SMOOTH) for picture in (white, colours)]
    seeds = [exports.encoded(picture, kind) for picture in pictures for kind in ("PNG", "TIFF")]
    seeds += [exports.encoded(picture, kind) for picture in (white, colours) for kind in ("BMP", "JPEG")]
    return [*seeds, (folder / "sealed.png").read_bytes()]


JSON_WRITERS = (exports.labelme, exports.coco, exports.label_studio, exports.label_studio_min)
TARGETS = {
    "json": ("a.json", read_export, lambda _: texts(*JSON_WRITERS)),
    "cvat": ("a.xml", read_export, lambda _: texts(exports.cvat)),
    "yolo": ("a.txt", read_yolo, lambda _: [*texts(exports.yolo), b"train: [a, b]\nval: c\nnames: [x, y]"]),
    "lists": ("manifest.csv", read_lists, list_seeds),
    "pictures": ("a.png", read_picture, picture_seeds),
}


def mutate_json(data, limit, seed):
    """Most changes of bytes only break the syntax, so half of the time change one value instead."""
    rng = np.random.default_rng(seed)
    try:
        content = parent = json.loads(data) if seed % 2 else None
        while True:
            key = list(parent if isinstance(parent, dict) else range(len(parent)))[rng.integers(len(parent))]
            if not (parent[key] and isinstance(parent[key], dict | list)) or rng.random() < 0.1:
                break
            parent = parent[key]
        text = atheris.Mutate(str(parent[key]).encode(), 200).decode(errors="replace")
        parent[key] = [text, rng.normal(20, 40), ODD_VALUES[rng.integers(len(ODD_VALUES))]][rng.integers(3)]
        return json.dumps(content).encode()[:limit]
    except ValueError, TypeError, RecursionError:
        return atheris.Mutate(data, limit)


def main(target, *arguments):
    def hang(*_):
        raise HangError

    def attempt(data):
        signal.setitimer(signal.ITIMER_PROF, 5)
        (folder / name).write_bytes(data)
        read(folder / name)
        signal.setitimer(signal.ITIMER_PROF, 0)

    name, read, seeds = TARGETS[target]
    folder, corpus = (Path(tempfile.mkdtemp(prefix="fuzz-")) for _ in range(2))
    for number, seed in enumerate(seeds(folder)):
        (corpus / str(number)).write_bytes(seed)
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, hang)
    options = [sys.argv[0], str(corpus), "-rss_limit_mb=2048", "-print_final_stats=1", *arguments]
    atheris.Setup(options, attempt, **{"custom_mutator": mutate_json} if target == "json" else {})
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
