import pytest
import torch

from sonoswitch.scripts.networks.activation import LeakyDropout
from sonoswitch.scripts.networks.discriminator import Discriminator
from sonoswitch.scripts.networks.linear import Linear
from sonoswitch.scripts.networks.unet import UNet


def test_unet_has_the_papers_size():
    assert sum(parameter.numel() for parameter in UNet().parameters()) == 1_813_474


@pytest.mark.parametrize("shape", [(16, 16), (37, 50)])
def test_unet_takes_any_size_and_class_count(shape):
    assert UNet(num_classes=5).eval()(torch.rand(2, 1, *shape)).shape == (2, 5, *shape)


def test_unet_compiles_to_torchscript():
    network, images = UNet().eval(), torch.rand(1, 1, 32, 48)
    torch.testing.assert_close(torch.jit.script(network)(images), network(images))


@pytest.mark.parametrize("shape", [(32, 48), (224, 224)])
def test_discriminator_takes_any_size(shape):
    assert Discriminator(num_classes=3)(torch.rand(2, 3, *shape), torch.rand(2, 1, *shape)).shape == (2, 2)


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.5])
def test_dropout_drops_its_share_of_every_channel_independently(rate):
    torch.manual_seed(0)
    output = LeakyDropout(rate)(torch.ones(3, 7, 101, 103))
    dropped = (output == 0).float()
    assert output.max().item() == pytest.approx(1 / (1 - rate))
    assert dropped.mean((0, 2, 3)).tolist() == pytest.approx([rate] * 7, abs=0.012)
    assert (dropped[:, 1:] * dropped[:, :-1]).mean().item() == pytest.approx(rate**2, abs=0.004)


def test_fused_dropout_has_the_gradient_of_its_plain_form():
    torch.manual_seed(0)
    maps, upstream = torch.randn(2, 3, 5, 7, requires_grad=True), torch.randn(2, 3, 5, 7)
    output = LeakyDropout(0.3)(maps.clone())
    plain = torch.nn.functional.leaky_relu(maps) * (output != 0) / 0.7
    torch.testing.assert_close(output, plain)
    torch.testing.assert_close(*(torch.autograd.grad(result, maps, upstream) for result in (output, plain)))


def test_dropout_rests_in_eval_mode():
    assert LeakyDropout(0.5).eval()(torch.ones(1, 2, 3, 4)).eq(1).all()


@pytest.mark.parametrize("bias", [True, False])
def test_the_fast_linear_layer_equals_the_plain_one(bias, monkeypatch):
    monkeypatch.setattr(
        "sonoswitch.scripts.networks.linear._IS_MKL_SLOW", torch.backends.mkldnn.is_available()
    )
    torch.manual_seed(0)
    layer, tokens, upstream = (
        Linear(7, 5, bias),
        torch.randn(2, 7, 3).mT.requires_grad_(),
        torch.randn(2, 3, 5),
    )
    results = layer(tokens), torch.nn.functional.linear(tokens, layer.weight, layer.bias)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, [tokens, *layer.parameters()], upstream) for y in results)
    )
