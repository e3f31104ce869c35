"""The workflows and their named options. It imports nothing heavy, so that `--help` is instant."""

import math
from dataclasses import dataclass, replace

from ..errors import UserError
from .option_types import (
    COUNT,
    MIN_SIDE_PX,
    PATH,
    POSITIVE,
    SWITCH,
    TEXT,
    Option,
    days,
    matching,
    number,
    regex,
    several,
    size,
)


@dataclass(frozen=True)
class Workflow:
    """A command: its config file, and the module in `commands` whose `run` carries it out."""

    name: str
    config: str
    summary: str
    options: dict[str, Option]


_FOLDERS = (
    Option("dataset_dir", *PATH, "The input folder, never written to. Default: synthetic phantoms."),
    Option("output_dir", *PATH, "Where to write. Default: a folder in runs/."),
)
_LAYOUT = (
    Option("labels_dir", *PATH, "A further folder of masks, named like their images."),
    Option("mask_suffix", *TEXT, "What a mask's name adds to its image's. Default: _mask."),
    Option(
        "manifest", *PATH, "A CSV file with the columns image, mask, patient, split. Default: manifest.csv."
    ),
)
_OUTLINES = (
    Option(
        "patient_pattern",
        "a regular expression",
        regex,
        "Finds the patient in an image's path, as ^([^/]+)/ does.",
    ),
    Option("classes", *TEXT, "The classes in order, each with its other labels: lesion=1+tumour,cyst."),
    Option(
        "empty_frames",
        "unlabeled or background",
        matching("unlabell?ed|background", lambda text: text.replace("ll", "l")),
        "What the blank frames of an outlined cine or sweep are: unlabeled (the default) or background.",
    ),
    Option(
        "contours",
        "fill or keep",
        matching("fill|keep"),
        "fill or keep unfilled lines. Default: refuse them.",
    ),
)
_CACHE = Option("cache_dir", *PATH, "Keep decoded images here, for other processes and later runs.")
_SPLITTING = (
    Option(
        "holdout",
        "a number from 0 to 0.9",
        number(float, math.nextafter(0, -1), 0.9),
        "The share of outlined patients held out, half to validate and half to test. Default: 0.2.",
    ),
    Option(
        "labeled_ratio",
        "a number above 0 and up to 1",
        number(float, 0, 1),
        "For experiments: use the outlines of only this share of the training images.",
    ),
)
_SEED = Option(
    "seed", "a whole number from 0", number(int, -1, 2**32), "Seeds the split and the training. Default: 0."
)
_REGISTRY = (
    Option(
        "tracking_uri",
        *TEXT,
        "The MLflow store, or none. Default: MLFLOW_TRACKING_URI, else SQLite in runs/.",
    ),
    Option(
        "model_name",
        "letters, digits, dots, hyphens and underscores",
        matching(r"[\w.-]+"),
        "The model's name in the registry, and its experiment's. Default: sonoswitch.",
    ),
)
_RUNNING = (Option("device", *TEXT, "cpu, cuda or cuda:N. Default: CUDA if present."), *_REGISTRY)
_WEIGHTS = Option(
    "weights_dir", *PATH, "A folder with the pretrained encoder's model.safetensors. Default: download it."
)
_FOLDS = Option(
    "folds",
    "a whole number from 2",
    number(int, 1),
    "Score by cross-validation over this many folds of patients.",
)
_TRAINING = (
    Option(
        "recipe",
        *TEXT,
        "A name from configs/recipes/, or a file like those. Default: switch; on phantoms, switch-unet.",
    ),
    Option("network", *TEXT, "Replaces the recipe's backbone: a name from configs/networks/."),
    Option(
        "init_model", *TEXT, "Start from this earlier model: a run folder, its model/ or a models:/ address."
    ),
    _WEIGHTS,
    Option("max_iters", *COUNT, "The budget in steps, over all stages. Default: the recipe's."),
    Option("minutes", *POSITIVE, "A run's budget in minutes, turned into steps at its start."),
    Option("crop", *SWITCH, "Crop to the scan area. Default: yes, unless that cuts a training outline."),
    Option(
        "image_size",
        f"one or two whole numbers from {MIN_SIDE_PX}",
        size,
        "The network's input: 256, or rows and columns as 192x256. Default: the recipe's.",
    ),
    Option("learning_rate", *POSITIVE, "Default: the recipe's."),
    Option("labeled_batch", *COUNT, "Outlined images per step. Default: the recipe's."),
    Option("unlabeled_batch", *COUNT, "Unlabelled images per step. Default: the recipe's."),
    Option("amp", *SWITCH, "Train in bfloat16. Default: the recipe's choice."),
    Option("compile", *SWITCH, "Pass the networks through torch.compile."),
    Option("cuda_graph", *SWITCH, "Replay the step as CUDA graphs."),
)
_MODEL = Option(
    "model",
    *TEXT,
    "A run folder, its model/, models:/name@alias or models:/name/3. "
    "Default: the champion, else the installed model, else the only finished run.",
)
_SPLIT = Option(
    "split",
    "all, train, hidden, val or test",
    matching("all|train|hidden|val|test"),
    "The cases to score: all (the default), train, hidden, val or test.",
)
_SEGMENTING = (
    Option("redo", *SWITCH, "Segment the unchanged images too. Edited masks are still kept."),
    Option("dicom", *SWITCH, "Write a SEG, an SR and an overlay for each DICOM image. Default: true."),
    Option("batch_size", *COUNT, "Images in one pass. Default: 4 on a CPU, 32 on a GPU."),
    Option("amp", *SWITCH, "Segment in bfloat16: faster where the hardware has it. Default: false."),
)
_FRAME_BY_FRAME = Option("frame_by_frame", *SWITCH, "Take each frame of a cine for a still. Default: false.")
_PREDICTIONS = Option(
    "pred_dir", *PATH, "Score another tool's masks, named like their images, in place of a model."
)
_SUGGESTIONS = Option(
    "count", "a whole number from 1 to 500", number(int, 0, 500), "How many images to pick. Default: 25."
)
_INSTALL = Option("install", *SWITCH, "Also make it the model in this bundle's models/.")
_PROMOTING = (
    replace(_MODEL, help="The version: models:/name/3, or its run folder. Default: the only one."),
    Option(
        "force", *SWITCH, "Promote a version that is useless, or worse than the champion on the same cases."
    ),
    Option("reason", *TEXT, "Why, for the registry's record."),
)
_COMPARING = (
    Option(
        "recipes",
        "names between commas",
        several(TEXT[1]),
        "As in supervised-unet,bcp,cps:swin-unet. Default: supervised,switch.",
    ),
    Option(
        "labeled_ratios",
        "numbers above 0 and up to 1",
        several(number(float, 0, 1)),
        "As in 0.05,0.1. Default: all outlines.",
    ),
    Option(
        "seeds",
        "whole numbers from 0",
        several(_SEED.convert),
        "A run for each, on the one split of --seed. Default: that one.",
    ),
    Option("external_dir", *PATH, "A further outlined folder to score every run on."),
    *(
        option
        for option in (*_TRAINING, *_SPLITTING)
        if option.name not in ("recipe", "init_model", "labeled_ratio")
    ),
)
_SERVING = (
    replace(
        _FOLDERS[0], help="The scans to outline. Outlines go to its labels/. Default: synthetic phantoms."
    ),
    Option("results_dir", *PATH, "The output folder of an inference, to review."),
    replace(_MODEL, help=f"Makes the first drafts. {_MODEL.help} Or none."),
    Option("minutes", *POSITIVE, "The budget of each training. Default: the recipe's steps."),
    replace(_WEIGHTS, help="As for training, with SAM 2.1 in sam2.1-hiera-tiny/. Default: download both."),
    Option("host", *TEXT, "This machine's name, to serve others. That needs TLS. Default: 127.0.0.1."),
    Option("port", "a whole number from 1 to 65535", number(int, 0, 65535), "Default: any free one."),
    Option("tls_cert", *PATH, "The server's certificate, as PEM."),
    Option("tls_key", *PATH, "Its private key."),
    _CACHE,
    replace(_LAYOUT[0], help="The folder for the outlines, if the scans' is read-only."),
    *_LAYOUT[1:],
    *_OUTLINES,
    _SPLITTING[0],
)
_AE_TITLE = matching(r"(?=.*\S)[ -\[\]-~]{1,16}", str.strip)
_PACS = (
    Option(
        "pacs", *TEXT, "dicom://AETITLE@host:port, dicoms:// over TLS, or the http(s):// root of DICOMweb."
    ),
    Option("ae_title", "up to 16 plain characters", _AE_TITLE, "Our own AE title. Default: SONOSWITCH."),
)
_RETRY = Option(
    "retry_seconds",
    "a number from 0",
    number(float, math.nextafter(0, -1)),
    "How long to wait for a PACS that is out of service. Default: 30.",
)
_PORT = Option("port", "a port from 1 to 65535", number(int, 0, 65535), "Where to listen. Default: 11112.")
_ALLOW = Option("allow", "AE titles between commas", several(_AE_TITLE), "The AE titles that may send.")
_RECEIVING = (
    Option(
        "host", *TEXT, "The address to listen on; 0.0.0.0 is all. Default: 127.0.0.1, this machine alone."
    ),
    Option("tls", *SWITCH, "Listen over TLS, with SONOSWITCH_TLS_CERT and SONOSWITCH_TLS_KEY."),
    Option("max_object_mb", *POSITIVE, "Refuse a larger object. Default: 1000."),
    Option("min_free_mb", *POSITIVE, "Refuse every object while the disk has less free. Default: 500."),
)
_SENDING = (
    Option("unreviewed", *SWITCH, "Also send results with no decision and no flag, as preliminary."),
    Option(
        "objects",
        "some of overlay, sr and seg",
        several(matching("overlay|sr|seg")),
        "The kinds to send. Default: overlay,sr,seg.",
    ),
)
_PULLING = (
    Option("output_dir", *PATH, "Where to put the scans. Default: scans."),
    Option(
        "dates",
        "a day or a range, as in 20240131, 20240101-20240630 or 20240101-",
        days,
        "The studies' dates: 20240131, 20240101-20240630 or 20240101-. Default: all.",
    ),
    Option(
        "description",
        "up to 62 characters, with no backslash",
        matching(r"[^\\\x00-\x1f]{1,62}"),
        "Text that the study's description holds, such as BREAST.",
    ),
    Option("limit", *COUNT, "How many scans at most, from the newest studies. Default: all."),
    replace(_PORT, help="Fetch by C-MOVE to this port. Default: fetch by C-GET."),
    replace(_ALLOW, help="For C-MOVE, the AE titles that the PACS sends as. Default: its own."),
)
_LISTENING = (Option("output_dir", *PATH, "The results folder. Default: results."), _PORT, _ALLOW)
_RESULTS = Option("results_dir", *PATH, "The output of inference or listen. Default: results.")
_STATUS = (
    Option("accession", *TEXT, "Print the audit trail of this accession number."),
    Option("weekly", *SWITCH, "Also write the report by week."),
)
_READING = (*_FOLDERS, _CACHE, *_LAYOUT, *_OUTLINES)

WORKFLOWS = {
    name: Workflow(name, config, summary, {option.name: option for option in options})
    for name, config, summary, options in [
        (
            "check",
            "check.yaml",
            "Read every file in a folder, and list all its problems.",
            (*_READING, *_SPLITTING, _SEED),
        ),
        (
            "studio",
            "studio.yaml",
            "Outline scans, train on them and review results, in a browser.",
            (*_SERVING, _SEED, *_RUNNING),
        ),
        (
            "training",
            "train.yaml",
            "Train a segmenter on a folder, score it and register it.",
            (*_FOLDERS, *_TRAINING, *_READING, *_SPLITTING, _FOLDS, _SEED, *_RUNNING),
        ),
        (
            "inference",
            "inference.yaml",
            "Segment and measure what is new in a folder.",
            (*_FOLDERS, _MODEL, *_SEGMENTING, _FRAME_BY_FRAME, *_LAYOUT, *_RUNNING),
        ),
        (
            "evaluation",
            "evaluate.yaml",
            "Score a model, or another tool's masks, against a folder's outlines.",
            (*_FOLDERS, _MODEL, _PREDICTIONS, _SPLIT, *_READING, *_RUNNING),
        ),
        (
            "compare",
            "compare.yaml",
            "Train several recipes on one split, and tabulate their scores.",
            (*_FOLDERS, *_COMPARING, _FOLDS, *_READING, _SEED, *_RUNNING),
        ),
        (
            "suggest",
            "suggest.yaml",
            "Pick the images to outline next, and draft their outlines.",
            (
                *_FOLDERS,
                _SUGGESTIONS,
                replace(_MODEL, help=f"{_MODEL.help} Or none."),
                _WEIGHTS,
                *_READING,
                *_SPLITTING,
                _SEED,
                *_RUNNING,
            ),
        ),
        (
            "export",
            "export.yaml",
            "Write a model as ONNX and TorchScript.",
            (_MODEL, _INSTALL, *_FOLDERS, *_REGISTRY),
        ),
        ("promote", "promote.yaml", "Make a registered version the champion.", (*_PROMOTING, *_REGISTRY)),
        ("pull", "pull.yaml", "Fetch ultrasound from a PACS.", (*_PACS, *_PULLING, *_RECEIVING, _RETRY)),
        (
            "listen",
            "listen.yaml",
            "Receive scans as a DICOM node, segment them, and send the results.",
            (*_LISTENING, *_RECEIVING, _MODEL, *_PACS, *_SENDING, *_SEGMENTING[2:], *_RUNNING),
        ),
        ("send", "send.yaml", "Send approved results to a PACS.", (_RESULTS, *_PACS, *_SENDING, _RETRY)),
        (
            "status",
            "status.yaml",
            "Show a results folder's counts, health and history.",
            (_RESULTS, *_STATUS),
        ),
    ]
}


def find_workflow(name: str) -> Workflow:
    """Return a workflow by name, or raise `UserError`."""
    if name not in WORKFLOWS:
        raise UserError(f"There is no workflow {name!r}. Choose from: {', '.join(WORKFLOWS)}.")
    return WORKFLOWS[name]
