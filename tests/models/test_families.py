from itertools import product

import pytest
import timm
import torch
from helpers import SMALL_SE, SMALL_SWIN
from huggingface_hub import try_to_load_from_cache
from plain import plain_model
from safetensors.torch import save_file

from kneesearch import InputError, load_spec
from kneesearch.models import build
from kneesearch.models.classifier import Parts
from kneesearch.models.windows import SwinBlock
from kneesearch.planning.preparing import check_models
from kneesearch.spec.families import FAMILIES
from kneesearch.training.device import precision, scoring

SUBSETS = [
    base | dict(zip(components, on, strict=True))
    for base in (SMALL_SE, SMALL_SWIN, SMALL_SWIN | {"attention": "replace"})
    for components in [FAMILIES[base["family"]].components]
    for on in product((True, False), repeat=len(components))
]


def seeded(seed=0, **options):
    torch.manual_seed(seed)
    return build(**options)


@pytest.mark.parametrize("options", SUBSETS)
def test_every_subset_trains_all_of_its_weights(options):
    model = seeded(image_size=32, **options)
    model(torch.randn(4, 1, 32, 32)).square().sum().backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("size", [32, 33, 50, (16, 32), (56, 112)])
@pytest.mark.parametrize("options", [{"family": "se_transformer"}, SMALL_SWIN | {"depths": [2, 2, 2, 2], "window": 7}])
def test_any_size_and_one_or_three_channels(options, size):
    model = seeded(num_classes=5, image_size=size, **options).eval()
    x = torch.randn(2, 1, *((size, size) if isinstance(size, int) else size))
    assert model(x).shape == (2, 5)
    torch.testing.assert_close(model(x), model(x.repeat(1, 3, 1, 1)))


def test_the_se_transformer_has_the_papers_size():
    assert sum(weight.numel() for weight in build("se_transformer").parameters()) == pytest.approx(1_106_206, rel=0.02)


@pytest.mark.parametrize("options", SUBSETS)
def test_shared_parts_start_from_the_same_weights(options):
    whole = {key: value for key, value in options.items() if not isinstance(value, bool)}
    full, part = (seeded(image_size=32, **each).state_dict() for each in (whole, options))
    resized = {name.split(".")[0] for name in part if name in full and part[name].shape != full[name].shape}
    shared = [name for name in part if name in full and name.split(".")[0] not in resized]
    assert len(shared) > 10
    assert [name for name in shared if not torch.equal(part[name], full[name])] == []
    assert not torch.equal(seeded(1, image_size=32, **options).head.weight, part["head.weight"])


@pytest.mark.parametrize("channel", [True, False])
def test_shifted_windows_mix_neighbours_and_never_opposite_borders(channel):
    torch.manual_seed(0)
    block = SwinBlock(
        8, heads=2, window=4, shifted=True, spatial=not channel, channel=channel, drop_path=0, part=Parts()
    )
    reach = torch.autograd.functional.jacobian(lambda x: block(x).square().sum(-1), torch.randn(1, 8, 8, 8))
    mixes = reach.abs().sum(-1).reshape(64, 64) > 0
    window = torch.tensor([0, 0, 1, 1, 1, 1, 2, 2])
    cell = (3 * window[:, None] + window).flatten()
    assert torch.equal(mixes, cell[:, None] == cell)


def assert_encoder_is_timms(model, theirs, size):
    x = torch.randn(2, 1, size, size)
    with torch.no_grad():
        expected = theirs.eval().forward_features(x).mean((1, 2))
        torch.testing.assert_close(model.embed(model.eval().feature_map(x)), expected, atol=1e-4, rtol=1e-4)


def test_new_parts_leave_a_local_swins_function_unchanged(tmp_path):
    name = "swin_tiny_patch4_window7_224"
    save_file(timm.create_model(name).state_dict(), file := tmp_path / "swin.safetensors")
    theirs = timm.create_model(name, pretrained=True, in_chans=1, pretrained_cfg_overlay={"file": file})
    assert_encoder_is_timms(build("swin_o_nets", weights=str(file)), theirs, 224)
    with pytest.raises(InputError, match="Set width"):
        build("swin_o_nets", weights=str(file), width=64)


def test_the_published_swin_weights_load():
    name = "swin_tiny_patch4_window7_224.ms_in1k"
    if not try_to_load_from_cache(f"timm/{name}", "model.safetensors"):
        pytest.skip(f"{name} is not in the Hugging Face cache")
    assert_encoder_is_timms(
        build("swin_o_nets", pretrained=True), timm.create_model(name, pretrained=True, in_chans=1), 224
    )


def test_a_vision_transformer_that_would_miss_much_of_the_image_is_refused():
    def spec(**arguments):
        model = {"family": "timm", "name": "vit_tiny_patch16_224", "arguments": {"depth": 1, **arguments}}
        return load_spec({"data": {"path": "phantoms", "image_size": 56}, "model": model})

    check_models(spec(patch_size=14))
    with pytest.raises(InputError, match="would never see 27% of each image"):
        check_models(spec())


def test_cbam_is_a_component_of_its_resnet():
    with_it, without = (seeded(family="resnet_cbam", name="resnet10t", cbam=on).state_dict() for on in (True, False))
    assert len(with_it) > len(without)
    assert all(torch.equal(with_it[name], weight) for name, weight in without.items())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "swin_onets"}, "Did you mean 'swin_o_nets'"),
        ({"family": "se_transformer", "lstm": False}, "Did you mean 'bilstm'"),
        ({"family": "timm", "name": "resnet19"}, "timm has no model"),
        ({"family": "timm", "name": "resnet26.bt_in1k", "pretrained": True}, "model.weights"),
        ({"family": "nowhere:Model"}, "cannot import"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        build(**options)


@pytest.mark.parametrize("options", [each for each in SUBSETS if each["family"] == "se_transformer"][::5])
def test_the_fast_se_transformer_is_the_plain_one_in_outputs_gradients_and_statistics(options):
    fast, plain = seeded(image_size=32, **options), plain_model(3, 32, **options)
    plain.load_state_dict(fast.state_dict())
    x = 1 + torch.randn(6, 1, 32, 32)
    results = []
    for model in (fast, plain):
        torch.manual_seed(1)
        logits = model(x)
        logits.square().sum().backward()
        gradients = {name: weight.grad for name, weight in model.named_parameters()}
        results.append((logits, gradients, model.state_dict(), model.eval()(x)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("options", [SMALL_SE | {"dropout": 0}, SMALL_SWIN | {"drop_path": 0}])
def test_bfloat16_gives_nearly_the_outputs_and_gradients_of_float32(options):
    model, x = seeded(image_size=32, **options), torch.randn(8, 1, 32, 32)
    results = []
    for dtype in (torch.float32, torch.bfloat16):
        with precision(x.device, dtype):
            logits = model(x)
        assert logits.dtype == dtype
        gradients = torch.autograd.grad(logits.float().square().sum(), list(model.parameters()))
        results.append((logits.float(), torch.cat([each.flatten() for each in gradients])))
    (logits, gradients), (rounded, rounded_gradients) = results
    torch.testing.assert_close(rounded, logits, atol=0.03, rtol=0)
    assert torch.cosine_similarity(gradients, rounded_gradients, 0) > 0.99


@pytest.mark.parametrize(
    "options",
    [
        {"family": "se_transformer"},
        {"family": "swin_o_nets", "depths": [2, 2]},
        {"family": "timm", "name": "vit_tiny_patch16_224"},
    ],
)
def test_scoring_takes_the_faster_product_and_gives_the_same_outputs(options, monkeypatch):
    monkeypatch.setattr("kneesearch.training.cpu_kernels.onednn_is_faster", lambda: True)
    model, x = seeded(image_size=48, **options).eval(), torch.randn(3, 1, 48, 48)
    outputs, convolutions = [], []
    for way in (torch.no_grad(), scoring(x.device)):
        with torch.profiler.profile() as profile, way:
            outputs.append(model(x))
        convolutions.append(sum(event.name == "aten::conv2d" for event in profile.events()))
    torch.testing.assert_close(*outputs)
    assert convolutions[1] > convolutions[0]
