import numpy as np
import pytest
import torch
from monai.transforms import RandFlipd
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

from sonoswitch.scripts.transforms import geometry, intensity, policies
from tests.helpers import lesion, picture, training_config

PICTURE = picture()


def views(count=1):
    label = torch.from_numpy(lesion()).repeat(count, 1, 1)
    return {"image": label[:, None].float(), "label": label}


def enhanced(kind):
    return lambda image: kind(image).enhance(1.2)


@pytest.mark.parametrize(
    ("operation", "reference"),
    [
        (intensity.AutoContrast(), ImageOps.autocontrast),
        (intensity.Contrast(between=(1.2, 1.2)), enhanced(ImageEnhance.Contrast)),
        (intensity.Brightness(between=(1.2, 1.2)), enhanced(ImageEnhance.Brightness)),
        (intensity.Sharpness(between=(1.2, 1.2)), enhanced(ImageEnhance.Sharpness)),
        (intensity.Posterize(between=(4, 5)), lambda image: ImageOps.posterize(image, 4)),
        (intensity.Solarize(between=(100, 101)), lambda image: ImageOps.solarize(image, 100)),
        (
            intensity.GaussianBlur(between=(1.1, 1.1)),
            lambda image: ndimage.gaussian_filter(np.float32(image), 1.1, mode="nearest"),
        ),
    ],
)
def test_intensity_changes_equal_pillow_and_scipy(operation, reference):
    images = torch.from_numpy(PICTURE / 255).float().repeat(2, 1, 1, 1)
    found = 255 * operation({"image": images}, np.random.default_rng(0))["image"][1, 0].numpy()
    np.testing.assert_allclose(
        found[1:-1, 1:-1], np.asarray(reference(Image.fromarray(PICTURE)))[1:-1, 1:-1], atol=1.3
    )


def test_standardised_images_are_not_clipped():
    images = torch.randn(2, 1, 8, 9)
    unchanged = intensity.Contrast(between=(1, 1))({"image": images}, np.random.default_rng(0))
    torch.testing.assert_close(unchanged["image"], images)


@pytest.mark.parametrize("policy", ["weak", "basic", "probe", "probe_and_scanner"])
def test_outlines_move_with_their_images(policy):
    before = views(64)
    after = training_config()[f"policies#{policy}"](before, np.random.default_rng(0))
    image, label = after["image"][:, 0] > 0.35, after["label"] == 1
    assert (image & label).sum() / (image | label).sum() > 0.8
    assert len(after["label"].unique(dim=0)) > 8
    assert torch.equal(before["label"], views(64)["label"])


def test_strong_policy_leaves_outlines_alone_and_a_black_frame_finite():
    before = views(32)
    before["image"][::2] = 0
    after = training_config()["policies#strong"](before, np.random.default_rng(0))
    assert torch.equal(after["label"], before["label"])
    assert 0 <= after["image"].min() <= after["image"].max() <= 1


@pytest.mark.parametrize("scale", [0.8, 1.2])
def test_resizing_scales_the_area(scale):
    label = torch.zeros(1, 100, 160, dtype=torch.uint8)
    label[:, 30:70, 50:110] = 1
    after = geometry.ResizeAndCrop(scale=(scale, scale))(
        {"image": label[None].float(), "label": label}, np.random.default_rng(0)
    )
    assert (after["label"].sum() / label.sum()).item() == pytest.approx(scale**2, rel=0.04)


def test_turns_and_flips_are_exact():
    square = torch.arange(36.0).view(1, 1, 6, 6)
    found = geometry.TurnAndFlip()({"image": square.repeat(60, 1, 1, 1)}, np.random.default_rng(0))["image"]
    expected = torch.cat([square.rot90(turns, (2, 3)).flip(3) for turns in range(4)])
    assert torch.equal(found.unique(dim=0), expected.unique(dim=0))


def test_some_of_draws_one_to_n_operations():
    def count(views, rng):
        return {"image": views["image"] + 1}

    applied = policies.SomeOf(operations=[count] * 4)(
        {"image": torch.zeros(4000, 1, 1, 1)}, np.random.default_rng(0)
    )
    shares = applied["image"].flatten().long().bincount() / 4000
    assert shares.tolist() == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.03)


def test_a_monai_transform_follows_the_steps_generator():
    flip = policies.PerImage(transform=RandFlipd(["image", "label"], prob=0.5, spatial_axis=1))
    first, again = (flip(views(16), np.random.default_rng(3)) for _ in range(2))
    assert torch.equal(first["label"], again["label"])
    assert torch.equal(first["image"][:, 0], first["label"].float())
    assert len(first["label"].unique(dim=0)) == 2
