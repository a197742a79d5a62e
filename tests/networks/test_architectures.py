import numpy as np
import pytest
import torch

import lure_toolkit as lt
from lure_toolkit import networks

NOISE = lt.Lognormal(0.3, mean=1)


def stirred(module):
    """Give it weights that do something: a new network is the identity."""
    generator = torch.Generator().manual_seed(0)
    for weights in module.parameters():
        weights.data += 0.02 * torch.randn(weights.shape, generator=generator)
    return module.eval()


@pytest.fixture(params=networks.ARCHITECTURES.values(), ids=networks.ARCHITECTURES)
def module(request):
    kind = request.param
    return stirred(kind() if kind is networks.SAR2SAR else kind(width=6))


@pytest.mark.parametrize(
    ("kind", "millions"),
    [(networks.UNet, 7.69), (networks.DRUNet, 32.63), (networks.GSDRUNet, 17.01)],
)
def test_the_papers_numbers_of_parameters(kind, millions):
    with torch.device("meta"):
        count = sum(weights.numel() for weights in kind(channels=3).parameters())
    assert count / 1e6 == pytest.approx(millions, abs=0.011)


@pytest.mark.parametrize("shape", [(1, 1), (7, 7), (1, 50), (33, 47), (20, 20, 3)])
def test_any_size_and_brightness(module, shape):
    noisy = NOISE.corrupt(np.ones(shape), 0)
    denoiser = networks.Network(module, noise=NOISE, views=2)
    denoised = denoiser(noisy)
    assert denoised.shape == shape
    assert noisy.size == 1 or not np.allclose(denoised, noisy, rtol=1e-5)
    for factor in (1e-6, 1e6):
        np.testing.assert_allclose(denoiser(factor * noisy), factor * denoised, rtol=1e-3)


def test_missing_pixels_stay_missing_under_every_noise(noise, clean, device):
    noisy = np.ma.masked_array(noise.corrupt(clean, 0), np.tri(128, k=-70))
    denoiser = networks.Network(stirred(networks.Compact(width=6)), noise=noise, device=device)
    denoised = denoiser(noisy)
    np.testing.assert_array_equal(denoised.mask, noisy.mask)
    np.testing.assert_array_equal(denoiser(noisy.filled(np.nan)), denoised.filled(np.nan))


@pytest.mark.parametrize("views", [1, 4])
def test_tiles_leave_no_seams(module, scene, views):
    noisy = NOISE.corrupt(np.tile(scene, 3)[:40, :-3], 0)
    whole, tiled = (
        networks.Network(module, noise=NOISE, tile=side, views=views)(noisy) for side in (999, 96)
    )
    np.testing.assert_allclose(tiled, whole, rtol=1e-3)


class Slide(torch.nn.Module):
    """Each pixel takes the value of the one to its right."""

    def forward(self, batch):
        return batch.roll(-1, -1)


@pytest.mark.parametrize(
    ("correlation", "moves"),
    [
        (None, [(0, 1), (0, -1), (1, 0), (-1, 0)]),
        ([[0.5, 1, 0.5]], [(0, 1), (0, -1)]),
    ],
)
def test_views_are_put_back_and_turn_only_as_the_noise_allows(correlation, moves, scene, device):
    noise, image = lt.Lognormal(0.3, correlation=correlation), scene[:37, :50]
    averaged = networks.Network(Slide(), noise=noise, views=8, device=device)(image)
    expected = np.mean([np.roll(image, move, (0, 1)) for move in moves], axis=0)
    np.testing.assert_allclose(averaged[1:-1, 1:-1], expected[1:-1, 1:-1], rtol=1e-5)


def test_the_gradient_step_against_finite_differences():
    module = stirred(networks.GSDRUNet(width=4)).double()
    image, direction = torch.rand(
        2, 1, 1, 16, 16, dtype=torch.float64, generator=torch.manual_seed(0)
    )

    def potential(x):
        return (x - networks.DRUNet.body(module, x)).square().sum().item() / 2

    slope = (potential(image + 1e-5 * direction) - potential(image - 1e-5 * direction)) / 2e-5
    assert ((image - module.body(image)) * direction).sum().item() == pytest.approx(slope, 1e-4)


@pytest.mark.parametrize("method", ["shift", "taylor"])
def test_the_risk_on_the_device_is_that_of_the_plain_function(clean, device, method):
    noisy = NOISE.corrupt(clean, 0)
    network = networks.Network(stirred(networks.Compact(width=6)), noise=NOISE, device=device)
    there, plain = (
        lt.estimate_risk(denoiser, noisy, NOISE, method=method).mse
        for denoiser in (network, lambda image: network(image))
    )
    assert there == pytest.approx(plain, rel=1e-3)


@pytest.mark.parametrize(
    ("module", "prefix"),
    [
        (networks.DRUNet(width=4, blocks=1), ""),
        (networks.GSDRUNet(width=4, blocks=1), "student_grad.model."),
        (networks.DnCNN(depth=4, width=4), "module."),
        (networks.DnCNN(3, depth=4, width=4, batch_norm=True), ""),
    ],
)
@pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "before torch 1.6"])
def test_public_checkpoints_load(module, prefix, is_zip, tmp_path):
    weights = {prefix + name: tensor for name, tensor in stirred(module).state_dict().items()}
    content = {"state_dict": weights} if "student" in prefix else weights
    torch.save(content, tmp_path / "net.pth", _use_new_zipfile_serialization=is_zip)
    loaded, batch = (
        networks.load_checkpoint(tmp_path / "net.pth"),
        torch.rand(1, module.channels, 9, 9),
    )
    assert type(loaded) is type(module)
    torch.testing.assert_close(loaded(batch), module(batch))


def test_a_frozen_network_has_only_its_strength_tuned(clean, device):
    class Blur(torch.nn.Conv2d):
        def forward(self, image, sigma):
            change = super().forward(image) - image
            return image + change * torch.exp(-((change / (9 * sigma)) ** 2))

    module = Blur(1, 1, 3, padding=1, padding_mode="reflect", bias=False)
    module.weight.data[:] = 1 / 9
    noisy = NOISE.corrupt(clean, 0)
    denoiser = lt.LogDomain(networks.GaussianNetwork(module, device=device))
    result = lt.tune(denoiser, noisy, noise=NOISE)
    assert [*result.params] == ["strength"]
    assert (module.weight == 1 / 9).all()
    assert lt.metrics.psnr(clean, result.image) > lt.metrics.psnr(clean, noisy) + 4


def test_a_real_checkpoint_from_before_torch_1_6(shared_data, scene, tmp_path):
    path, noisy = shared_data / "peers" / "dncnn_25.pth", lt.Gaussian(25).corrupt(scene, 0)
    denoised = lt.LogDomain(networks.load_checkpoint(path), noise=lt.Gaussian(25))(noisy)
    ours = lt.BM3D(noise=lt.Gaussian(25))(noisy)
    assert lt.metrics.psnr(scene, denoised) > lt.metrics.psnr(scene, ours)
    (tmp_path / "cut.pth").write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cut short"):
        networks.load_checkpoint(tmp_path / "cut.pth")


def test_a_forward_whose_annotations_cannot_be_evaluated(clean):
    class Annotated(torch.nn.Conv2d):
        def forward(self, image: OnlyForTypeCheckers):  # noqa: F821
            return super().forward(image)

    noisy = NOISE.corrupt(clean, 0)
    trained = networks.train(Annotated(1, 1, 3, padding=1), noisy, noise=NOISE, steps=2, patch=16)
    assert trained.training.steps == 2
