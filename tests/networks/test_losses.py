import numpy as np
import pytest
import torch
from torch.nn import functional

import lure_toolkit as lt
from lure_toolkit import networks

NOISE = lt.Lognormal(0.3, mean=1)


def blur(batch):
    return functional.avg_pool2d(batch, 3, 1, 1, count_include_pad=False)


def batches(clean, noise, count, seed=0, device="cpu"):
    stack = np.broadcast_to(clean, (count, 1, *clean.shape))
    pair = noise.corrupt(stack, seed, channel_axis=1), stack
    return [torch.tensor(batch, dtype=torch.float32, device=device) for batch in pair]


def test_the_loss_is_the_true_error_and_a_little_bias(noise, clean, device):
    loss, oracle, ratios = networks.LureLoss(noise), networks.OracleLoss(noise), []
    for seed in range(12):
        noisy, truth = batches(clean, noise, 8, seed, device)
        ratios.append((loss(blur, noisy) / oracle(blur, noisy, truth)).item())
    # Training takes few groups, whose shifts add up to 2/28 to the noise.
    spread = 3 * np.std(ratios) / np.sqrt(len(ratios))
    assert 1 - spread < np.mean(ratios) < 1 + 2 / 28 + spread


@pytest.mark.parametrize("options", [{}, {"groups": 12, "passes": 3}, {"method": "taylor", "K": 2}])
def test_its_minimum_is_the_oracles(clean, options):
    noise = lt.Lognormal(0.15, mean=1)
    noisy, truth = batches(clean, noise, 32)

    def best_share(loss):
        share = torch.zeros((), requires_grad=True)
        value = loss(lambda y: y + share * (blur(y) - y), noisy, truth)
        (slope,) = torch.autograd.grad(value, share, create_graph=True)
        return -(slope / torch.autograd.grad(slope, share)[0]).item()

    expected = best_share(networks.OracleLoss(noise))
    assert best_share(networks.LureLoss(noise, **options)) == pytest.approx(expected, abs=0.03)


def test_two_halves_against_the_formula(clean):
    noisy, seen = batches(clean, NOISE, 2)[0], []
    value = networks.LureLoss(NOISE)(lambda batch: seen.append(batch) or blur(batch), noisy)
    first, second = seen[0].chunk(2)
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    torch.testing.assert_close(low, high * np.exp(-(0.3**2)))
    torch.testing.assert_close((low + high) / 2, noisy)
    down = torch.where(first < second, blur(first), blur(second))
    other = torch.where(first < second, blur(second), blur(first))
    expected = (noisy**2 / NOISE.second_moment + other**2 - 2 * noisy * down).mean()
    assert value.item() == pytest.approx(expected.item(), rel=1e-4)


def test_renoising_draws_the_noise_of_its_model(noise, device):
    flat = torch.full((32, 1, 64, 64), 100.0, device=device)
    drawn = networks.RenoiseLoss(noise)(torch.nn.Identity(), flat, flat)
    clean = np.full((512, 512), 100.0)
    expected = np.mean(
        (noise.in_risk_units(noise.corrupt(clean, 0)) - noise.in_risk_units(clean)) ** 2
    )
    assert drawn.item() == pytest.approx(expected, rel=0.05)


def test_the_passes_are_one_batch_with_fresh_groups(clean):
    seen, loss, (noisy, _) = [], networks.LureLoss(NOISE), batches(clean, NOISE, 2)
    for _ in range(2):
        loss(lambda batch: seen.append(batch) or batch, noisy)
    assert [len(batch) for batch in seen] == [2 * loss.passes] * 2
    assert not torch.equal(*seen)


def test_masked_values_affect_nothing(noise, clean):
    noisy, _ = batches(clean, noise, 2)
    mask = torch.ones(noisy.shape, dtype=torch.bool)
    mask[0, :, 20:60, 30:] = False
    losses = [
        networks.LureLoss(noise)(blur, torch.where(mask, noisy, 1e9), mask=mask),
        networks.LureLoss(noise)(blur, torch.where(mask, noisy, torch.nan)),
    ]
    assert losses[0].isfinite()
    assert losses[0] == losses[1]


def test_the_papers_recipe(clean):
    recipe, sizes, (noisy, _) = networks.RECIPES["paper"], [], batches(clean, NOISE, 1)
    squared = recipe.loss(NOISE)(lambda batch: sizes.append(len(batch)) or blur(batch), noisy)
    assert squared == networks.LureLoss(NOISE, method="taylor")(blur, noisy) ** 2
    assert (sizes, recipe.lr, recipe.plain_adam) == ([25], 1e-6, True)


def test_a_blind_spot_never_sees_its_pixel():
    module = networks.Speckle2Void(width=6).eval()
    for weights in module.parameters():
        weights.data += 0.05 * torch.randn(weights.shape, generator=torch.manual_seed(0))
    image = torch.rand(1, 1, 24, 24, generator=torch.manual_seed(1), requires_grad=True)
    (slopes,) = torch.autograd.grad(module.body(image)[0, :, 12, 12].sum(), image)
    assert slopes[0, 0, 12, 12] == 0
    assert slopes[0, 0, 11:14, 11:14].count_nonzero() == 8


def test_bad_batches_are_refused():
    with pytest.raises(ValueError, match=r"\(N, C, H, W\)"):
        networks.LureLoss(NOISE)(blur, torch.ones(8, 8))
    with pytest.raises(ValueError, match="returned"):
        networks.LureLoss(NOISE)(lambda y: y[..., 1:], torch.ones(1, 1, 8, 8))
    with pytest.raises(ValueError, match="clean batch"):
        networks.OracleLoss(NOISE)(blur, torch.ones(1, 1, 8, 8))


@pytest.mark.parametrize(
    "noise",
    [lt.PoissonGaussian(4, 3), lt.Gamma(16, floor=50), lt.VarianceCurve([0, 250], [8, 20])],
    ids=str,
)
def test_losses_serve_noise_that_depends_on_brightness(clean, noise):
    truth = torch.tensor(clean).expand(16, 1, -1, -1)
    noisy = torch.tensor(noise.corrupt_planes(truth.numpy(), np.random.default_rng(0)))
    blur = torch.nn.AvgPool2d(3, 1, 1, count_include_pad=False)
    true = torch.mean((noise.in_risk_units(blur(noisy)) - noise.in_risk_units(truth)) ** 2)
    assert networks.LureLoss(noise, groups=12)(blur, noisy).item() == pytest.approx(
        true.item(), rel=0.05
    )
    module = networks.Compact(width=8, noise=noise)
    for loss in (networks.LureLoss(noise), networks.RenoiseLoss(noise)):
        loss(module, noisy[:1, :, :32, :32], truth[:1, :, :32, :32]).backward()
        assert module.tail.weight.grad.isfinite().all()
        assert module.tail.weight.grad.any()


def test_a_loss_refuses_bands_with_different_noise():
    with pytest.raises(ValueError, match="one noise model for all bands"):
        networks.LureLoss(lt.NoiseModel.of_bands([lt.Gamma(4), lt.Gamma(40)]))
