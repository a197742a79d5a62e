import pytest

torch = pytest.importorskip("torch")

ACCELERATORS = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}


@pytest.fixture(params=["cpu", *ACCELERATORS])
def device(request):
    """Each kind of device that this machine has."""
    if not ACCELERATORS.get(request.param, True):
        pytest.skip(f"no {request.param} device")
    return request.param
