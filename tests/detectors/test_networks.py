"""The same checks for every preset of both networks."""

import pytest
import torch

from detectors import export as exporter
from detectors.networks import build_network
from detectors.networks.layers import fold
from detectors.presets import PRESETS
from detectors.weights import Header, Weights, load_weights

SHAPES = {f"{name}-{size}": shape for name in PRESETS for size, shape in PRESETS[name].items()}
SHAPES["irwt-yolo-lean"] = SHAPES["irwt-yolo-lean"].model_copy(update={"motion": True})
for name in PRESETS:
    SHAPES[f"{name}-plain"] = PRESETS[name]["medium"].model_copy(update={"plain": True})
# The others differ from these only in their sizes, and exporting is slow.
EXPORTED = [name for name in SHAPES if name.endswith(("paper", "lean"))]


@pytest.fixture(params=SHAPES.values(), ids=SHAPES)
def shape(request):
    torch.manual_seed(0)
    return request.param


def pictures(shape):
    side = max(32, 2 * shape.multiple)
    return torch.rand(2, shape.channels, side, side) * 255


def untrained(shape, folder):
    network = build_network(shape)
    network(pictures(shape))  # so that batch norms have statistics to fold
    arrays = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return Weights(folder / "in.safetensors", Header(shape=shape), arrays)


def test_every_parameter_gets_a_gradient(shape):
    network = build_network(shape)
    sum(output.square().mean() for output in network(pictures(shape))).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in network.parameters())


def test_folding_changes_nothing(shape):
    network, images = build_network(shape), pictures(shape)
    with torch.no_grad():
        network(images)
        torch.testing.assert_close(
            fold(network)(images), network.eval()(images), atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize("name", EXPORTED)
def test_export_agrees_with_torch(name, tmp_path):
    torch.manual_seed(0)
    assert exporter.export(untrained(SHAPES[name], tmp_path), tmp_path / "out.safetensors") < 1e-4
    assert load_weights(tmp_path / "out.safetensors").graph


def test_an_export_that_disagrees_is_not_written(tmp_path, monkeypatch):
    shape = SHAPES["arfc-wahnet-plain"]
    monkeypatch.setattr(exporter, "fold", lambda _: fold(build_network(shape)))
    with pytest.raises(exporter.ExportError):
        exporter.export(untrained(shape, tmp_path), tmp_path / "out.safetensors")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "millions", "modules"),
    [
        (
            "irwt-yolo",
            39,
            "RoutingAttention C2f SPPF DCPPA RCSCAA ShuffleUnit ContextAnchorAttention",
        ),
        (
            "arfc-wahnet",
            3.464,
            "MultiScaleDilatedConv DeformableConv DifferenceConv WFED HLFF GMEA",
        ),
    ],
)
def test_presets_keep_every_module_and_paper_is_near_its_size(name, millions, modules):
    networks = {size: build_network(shape) for size, shape in PRESETS[name].items()}
    count = sum(p.numel() for p in networks["paper"].parameters())
    assert count / 1e6 == pytest.approx(millions, rel=0.15)
    plain = {type(module).__name__ for module in build_network(SHAPES[f"{name}-plain"]).modules()}
    assert plain & set(modules.split()) <= {"C2f", "SPPF"}
    for network in networks.values():
        assert set(modules.split()) <= {type(module).__name__ for module in network.modules()}
