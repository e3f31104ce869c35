"""The cache, the workers and the search that large archives need."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from sonoswitch.scripts.dataset import cache, lookalikes, neighbours, survey
from sonoswitch.scripts.training.training_set import TrainingSet
from tests.helpers import checked, last_weights, lesion, picture, read_png, same_tensors, save, texture


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that were surveyed, and of those that were prepared for training."""
    names, look, prepare = ([], []), survey._decode, TrainingSet._decode
    monkeypatch.setattr(survey, "_decode", lambda path: names[0].append(path.name) or look(path))
    monkeypatch.setattr(
        TrainingSet, "_decode", lambda s, case: names[1].append(case.name) or prepare(s, case)
    )
    return names


def test_a_later_run_decodes_only_what_changed_and_trains_the_same(scans, train, decoded, monkeypatch):
    def run(**options):
        for names in decoded:
            names.clear()
        return last_weights(train(dataset_dir="scans", holdout=0, **options))

    monkeypatch.setattr(cache, "_SHARD_BYTES", 20_000)
    shutil.copytree(scans, "scans")
    first = run(cache_dir="scans/cache", output_dir="first")
    assert list(map(len, decoded)) == [30, 30]
    assert same_tensors(run(cache_dir="scans/cache", output_dir="second"), first)
    assert decoded == ([], [])
    save("scans/synthetic_025.png", picture())
    save("scans/synthetic_003_mask.png", read_png("scans/synthetic_003_mask.png")[::-1])
    changed = run(cache_dir="scans/cache", output_dir="changed")
    assert decoded == (["synthetic_025.png"], ["synthetic_003.png", "synthetic_025.png"])
    assert same_tensors(changed, run(output_dir="without"))
    run(cache_dir="scans/cache", output_dir="larger", image_size=48)
    assert list(map(len, decoded)) == [0, 30]


def test_a_damaged_cache_is_made_again(train, decoded):
    first = train(cache_dir="cache", output_dir="first")
    for path in Path("cache").rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-9])
    assert same_tensors(last_weights(train(cache_dir="cache", output_dir="second")), last_weights(first))
    assert len(decoded[0]) == 60


def test_workers_find_what_one_process_finds():
    for seed in range(70):
        save(f"scans/{seed}.png", texture(seed, (24, 40)))
        save(f"scans/{seed}_mask.png", lesion())
    Path("scans/7.png").write_bytes(b"cut")
    Path("scans/9_mask.png").write_bytes(b"cut")
    alone = checked()
    torch.set_num_threads(2)
    try:
        forked = checked()
    finally:
        torch.set_num_threads(1)
    assert forked.split == alone.split
    assert forked.inspection.failed == alone.inspection.failed
    assert forked.inspection.failed.keys() == {"7.png", "9.png"}


def planted(count, pairs, correlation):
    rng = np.random.default_rng(0)
    looks = rng.normal(size=(count, 1, 2, 1024))
    looks[:pairs, :, 0] = (
        correlation * looks[-pairs:, :, 0] + np.sqrt(1 - correlation**2) * looks[:pairs, :, 0]
    )
    return (25 * looks).round().astype(np.int8)


def groups_of(looks):
    sets = DisjointSet(range(len(looks)))
    for pair in lookalikes.alike_pairs(looks):
        sets.merge(*pair)
    return sets


def test_the_search_of_a_large_archive_finds_planted_pairs_and_copies_and_no_others(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_LIMIT", 0)
    looks = planted(1500, 100, 0.7)
    looks[200:900] = looks[200]
    expected = [{n, 1400 + n} for n in range(100)] + [set(range(200, 900))]
    assert [group for group in groups_of(looks).subsets() if len(group) > 1] == expected


def test_the_search_compares_an_ever_smaller_share_of_all_pairs(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_LIMIT", 0)
    vectors = np.random.default_rng(0).integers(-99, 99, (16_000, 32), dtype=np.int8)
    small, large = (
        sum(block.size for *_, block in neighbours.correlations(vectors[:n])) for n in (1000, 16_000)
    )
    assert large / small < 16**1.6


def test_a_standard_view_of_many_patients_is_no_copy_though_a_copy_among_them_is():
    rng = np.random.default_rng(0)

    def texture():
        return ndimage.gaussian_filter(rng.normal(size=(96, 128)), 3)

    anatomy = texture()
    views = [0.5 + rng.uniform(0.7, 1.1) * anatomy + texture() for _ in range(60)]
    views.append(views[7] + rng.normal(0, 0.02, anatomy.shape))
    signatures = [lookalikes.signature_of(view.astype(np.float32))[None] for view in views]
    assert (np.triu(np.corrcoef([own[0, 0] for own in signatures]), 1) > 0.55).sum() > 20
    assert {tuple(sorted(pair)) for pair in lookalikes.alike_pairs(signatures)} == {(7, 60)}
