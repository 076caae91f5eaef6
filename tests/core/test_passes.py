"""The engine against plain passes through the user's own model."""

import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from bench.core.ambient import standard_torch
from bench.core.passes import Passes, engine, plan, reach, rewrite, shortcut
from bench.core.passes.network import Network, fast_copy
from bench.core.passes.segment_masks import Segmentation, SegmentMasks
from bench.core.passes.table import FeatureTable, RecentTables, tabulate
from bench.core.passes.window_masks import WindowMasks
from bench.core.prepare import prepare
from tests import nets

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(autouse=True, scope="module")
def shortcuts_for_small_jobs():
    """These models are too small to repay any planning, so planning is made free."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "FEWEST_PIXELS", 0)
        patch.setattr(plan, "CPU", replace(plan.CPU, overhead=0))
        patch.setattr(plan, "GPU", replace(plan.GPU, overhead=0))
        yield


@pytest.fixture(autouse=True, scope="module")
def full_float32():
    with standard_torch():
        yield


@pytest.fixture
def run(monkeypatch):
    """The sizes of the batches of whole images that the fast copy is given, from the last `clear` on."""
    sizes, step = [], Network._step

    def counting(network, values, start, stop):
        if start is network.first and stop is not start:
            sizes.append(len(values))
        return step(network, values, start, stop)

    monkeypatch.setattr(Network, "_step", counting)
    return sizes


class Call(nn.Module):
    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


class OwnNorm(nn.BatchNorm2d):
    def forward(self, x):
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=0.1)


def same(channels=4, kernel=3):
    return nn.Conv2d(4, channels, kernel, padding=kernel // 2)


def pair(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def made(build, *arguments, **named):
    """A strategy for functions that build a layer, so that its weights are drawn under the test's seed."""
    return st.builds(lambda *a, **k: lambda: build(*a, **k), *arguments, **named)


def one(build):
    return st.just(build)


MODES = st.sampled_from(["zeros", "reflect", "replicate", "circular"])
# Each maps 4 channels to 4, and has a known reach.
LOCAL = st.one_of(
    made(
        lambda *a, **k: nn.Conv2d(4, 4, *a, **k),
        *(pair(1, 3), pair(1, 2), pair(0, 2), pair(1, 2), st.sampled_from([1, 2, 4]), st.booleans(), MODES),
    ),
    made(lambda k, mode: nn.Conv2d(4, 4, k, padding="same", padding_mode=mode), pair(1, 4), MODES),
    made(nn.MaxPool2d, pair(2, 3), pair(1, 2), pair(0, 1), ceil_mode=st.booleans()),
    made(nn.MaxPool2d, st.just(2), st.just(1), dilation=pair(1, 2)),
    made(nn.AvgPool2d, pair(2, 3), pair(1, 2), pair(0, 1), st.booleans(), st.booleans()),
    made(nn.AdaptiveAvgPool2d, pair(6, 13)),
    made(
        lambda size, mode: nn.Upsample(
            size, mode=mode, align_corners=None if mode == "nearest" else size[0] > 12
        ),
        *(pair(6, 20), st.sampled_from(["nearest", "bilinear", "bicubic"])),
    ),
    made(lambda a, b: Call(lambda x: F.pad(x, (*a, *b))), pair(-1, 2), pair(-1, 2)),
    one(lambda: Call(lambda x: F.pad(x, (2, 0, 1, 2), mode="circular"))),
    one(lambda: Call(lambda x: F.max_pool2d(x, 2, ceil_mode=True))),
    one(lambda: Call(lambda x: F.avg_pool2d(x, 3, 1, 1, True))),
    one(lambda: nn.Sequential(same(), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Dropout())),
    one(lambda: nn.Sequential(nn.BatchNorm2d(4), nn.SiLU())),
    one(lambda: nn.Sequential(same(), OwnNorm(4), Call(lambda x: F.dropout(x, 0.5, False)))),
    one(lambda: Call(lambda x, conv: F.relu(conv(x) + x), same())),
    one(lambda: Call(lambda x, conv: (y := conv(x)).relu() * 2 - y, same())),
    one(lambda: Call(lambda x, a, b: torch.cat([a(x), b(x)], 1), same(1, 1), same(3, 5))),
    one(lambda: Call(lambda x, gate: x * gate(x.mean((2, 3), keepdim=True)).sigmoid(), same(4, 1))),
)
# Each moves or mixes positions in a way that the engine does not follow.
UNKNOWN = st.sampled_from(
    [
        lambda: nn.GroupNorm(2, 4),
        lambda: nn.InstanceNorm2d(4),
        lambda: Call(lambda x: x.flip(3)),
        lambda: Call(lambda x: x.transpose(2, 3)),
        lambda: Call(lambda x: torch.cat([x, x], 2)),
        lambda: Call(lambda x: x - x.mean(3, keepdim=True)),
    ]
)
HEADS = {
    "flatten": lambda n: [nn.Flatten(), nn.Linear(n, 5), nn.ReLU(), nn.Linear(5, 3)],
    "view": lambda n: [Call(lambda x: x.view(x.size(0), -1)), nn.Dropout(), nn.Linear(n, 3, bias=False)],
    "pool": lambda n: [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3)],
    "mean": lambda n: [Call(lambda x: x.mean((2, 3))), nn.Linear(4, 3)],
    "max": lambda n: [Call(lambda x: x.amax((2, 3))), nn.Linear(4, 3)],
}


def network_of(blocks, head, size):
    """A stem, those of `blocks` that leave at least 3 x 3 positions, and a head."""

    def build():
        net = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.LeakyReLU(0.3))
        for block in blocks:
            if min(net.eval()(nets.images(1, size)).shape[2:]) >= 7:
                net.append(block())
        net.extend(HEADS[head](net.eval()(nets.images(1, size)).numel()))
        for part in net.modules():
            if isinstance(part, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(part.weight)
            if isinstance(part, nn.BatchNorm2d):
                part.running_mean.normal_()
                part.running_var.uniform_(0.5, 2)
        return net

    return nets.seeded(build).requires_grad_(False)


def cells(size, count, seed=0):
    """[H, W] segments: the nearest of `count` random points."""
    points = np.random.default_rng(seed).random((count, 2)) * size
    places = np.stack(np.indices(size), -1)
    return torch.from_numpy(np.square(places[:, :, None] - points).sum(-1).argmin(-1))


def draws(rows, count, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).random((rows, count)) < 0.5)


def grid(size, window, stride):
    tops, lefts = (range(0, side, stride) for side in size)
    return torch.tensor([(top, left, top + window, left + window) for top in tops for left in lefts])


def switched(image, segments, keep, fill):
    return torch.stack([torch.where(row[segments], image, fill) for row in keep])


def boxed(image, boxes, fill):
    images = image.repeat(len(boxes), 1, 1, 1)
    for copy, (top, left, bottom, right) in zip(images, boxes.tolist(), strict=True):
        copy[:, top:bottom, left:right] = fill.expand_as(image)[:, top:bottom, left:right]
    return images


def assert_close(logits, expected):
    torch.testing.assert_close(logits.cpu(), expected.cpu(), rtol=0, atol=2e-5 * float(expected.abs().max()))


def engine_for(net, size, device="cpu"):
    """An engine, an image and a fill."""
    image, fill = nets.images(2, size).to(device)
    return Passes(prepare(net, image[None])), image, fill


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("device", DEVICES)
@settings(max_examples=50)
@given(
    st.lists(LOCAL, min_size=1, max_size=4),
    st.lists(UNKNOWN, max_size=1),
    st.sampled_from(list(HEADS)),
    pair(12, 26),
    st.integers(1, 7),
    st.integers(0, 99),
)
def test_every_cut_of_any_architecture_is_exact(device, local, unknown, head, size, count, seed):
    """Each cut is forced, past the cost model and past the self-check that would hide a wrong one."""
    net = network_of([*local, *unknown, same], head, size)
    passes, image, fill = engine_for(net, size, device)
    segments, keep = cells(size, count, seed), draws(12, count, seed)
    corners = np.random.default_rng(seed).integers(0, np.array(size) + 1, (10, 2))
    boxes = torch.from_numpy(np.hstack([corners, corners + np.arange(10)[:, None] % 5]))
    by_segments = net(switched(image.cpu(), segments, keep, fill.cpu()))
    by_windows = net(boxed(image.cpu(), boxes, fill.cpu()))

    network = fast_copy(passes.model, image.shape, image.device)
    assert network.cuts
    for masks, expected in [
        (SegmentMasks(Segmentation(segments.to(device), count), ~keep.to(device)), by_segments),
        (WindowMasks.of(boxes.numpy(), size, image.device), by_windows),
    ]:
        for cut in network.cuts:
            layout = masks.layout(cut.reach, 2**count + 11)
            images = shortcut.masked(image, fill, layout.passes)
            table = tabulate(
                cut, network.run(len(layout.passes), images, network.first, cut.node), layout.regions
            )
            values = table.assemble(layout.sources(slice(None)))
            assert_close(network.run(len(masks), values.__getitem__, cut.resume, network.last), expected)

    assert_close(passes.segments(image, segments.to(device), keep.to(device), fill), by_segments)
    assert_close(passes.windows(image, boxes.to(device), fill), by_windows)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@settings(max_examples=50)
@given(st.lists(LOCAL, min_size=1, max_size=3), pair(12, 20))
def test_the_last_local_layer_has_a_reach_that_covers_its_gradients(blocks, size):
    net = network_of(blocks, "max", size)
    passes, image, _ = engine_for(net, size)
    cut = fast_copy(passes.model, image.shape, image.device).cuts[-1]
    pixels = image[None].requires_grad_()
    features = net[:-2](pixels)[0]
    assert cut.shape == features.shape
    for axis, links in enumerate(cut.reach):
        for line, allowed in zip(features.movedim(axis + 1, 0), links, strict=True):
            (gradient,) = torch.autograd.grad(line.square().sum(), pixels, retain_graph=True)
            assert not gradient[0].movedim(axis + 1, 0)[~allowed].any()


SIZE = (32, 40)


def local_net(head="flatten"):
    return network_of([same, lambda: nn.MaxPool2d(2), same, nn.ReLU], head, SIZE)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("head", HEADS)
def test_a_local_model_needs_few_passes(device, head, run):
    net = local_net(head)
    passes, image, fill = engine_for(net, SIZE, device)
    segments, keep, boxes = cells(SIZE, 14).to(device), draws(300, 14).to(device), grid(SIZE, 2, 2).to(device)
    net.to(device)
    for call, images in [
        (lambda fill: passes.segments(image, segments, keep, fill), switched(image, segments, keep, fill)),
        (lambda fill: passes.windows(image, boxes, fill), boxed(image, boxes, fill)),
    ]:
        call(1 - fill)
        run.clear()
        before = passes.model.passes
        assert_close(call(fill), net(images))
        assert 0 < sum(run) <= len(images) / 4
        assert passes.model.passes - before == len(images)


def test_a_residual_network_is_cut_early(run):
    net = nets.resnet()
    passes, image, fill = engine_for(net, SIZE)
    segments, keep = cells(SIZE, 20), draws(200, 20)
    assert_close(
        passes.segments(image, segments, keep, fill), net(switched(image, segments, keep, fill)).detach()
    )
    assert 0 < sum(run) < 100


def test_codes_need_no_more_bits_than_one_position_sees_segments():
    """Five segments that all touch, but only in pairs, need five colours and yet three bits."""
    row = torch.tensor([0, 1, 2, 3, 4, 0, 2, 4, 1, 3, 0])
    pairs = np.eye(10, 11, dtype=bool) | np.eye(10, 11, 1, dtype=bool)
    masks = SegmentMasks(Segmentation(row[None], 5), draws(1, 5))
    assert len(masks.layout(reach.Reach(np.ones((1, 1), bool), pairs), 32).passes) == 8


def test_fresh_draws_reuse_the_passes_and_give_what_a_new_engine_would(run):
    passes, image, fill = engine_for(local_net(), SIZE)
    segments = cells(SIZE, 14)
    passes.segments(image, segments, draws(300, 14), fill)
    run.clear()
    again = passes.segments(image, segments, draws(300, 14, seed=1), fill)
    assert not run
    assert torch.equal(again, Passes(passes.model).segments(image, segments, draws(300, 14, seed=1), fill))


@pytest.mark.parametrize("changed", ["image", "segments", "fill"])
def test_remembered_passes_are_not_used_for_other_inputs(changed):
    net = local_net()
    passes, image, fill = engine_for(net, SIZE)
    inputs = {"image": image, "segments": cells(SIZE, 14), "keep": draws(300, 14), "fill": fill}
    passes.segments(**inputs)
    inputs[changed].copy_(inputs[changed].flip(-1))
    assert_close(passes.segments(**inputs), net(switched(**inputs)))


def test_the_tables_that_were_used_last_are_kept():
    recent = RecentTables(room=8)
    tables = {
        key: FeatureTable(torch.zeros(n, 1, 1, 1), np.zeros(1, int))
        for key, n in zip("abcd", (4, 4, 4, 9), strict=True)
    }
    for key in "abacd":
        recent.put(key, tables[key])
    assert [key for key in tables if recent.get(key)] == ["a", "c"]


def test_no_table_outgrows_its_limit(monkeypatch, run):
    monkeypatch.setattr(plan, "CPU", replace(plan.CPU, table=1000))
    passes, image, fill = engine_for(local_net(), SIZE)
    passes(image[None])
    run.clear()
    passes.windows(image, grid(SIZE, 4, 4), fill)
    assert sum(run) == 80


def test_identical_rows_take_one_pass(run):
    net = network_of([lambda: nn.GroupNorm(1, 4)], "pool", SIZE)
    passes, image, fill = engine_for(net, SIZE)
    passes(image[None])
    run.clear()
    segments, keep = cells(SIZE, 9), draws(2, 9).repeat(30, 1)
    assert_close(passes.segments(image, segments, keep, fill), net(switched(image, segments, keep, fill)))
    assert sum(run) == 2


@pytest.mark.parametrize("count", [50, 32 * 40])
def test_scattered_segments_run_plainly_without_a_search(count, monkeypatch, run):
    net = local_net()
    passes, image, _ = engine_for(net, SIZE)
    passes(image[None])
    run.clear()
    monkeypatch.delattr(Segmentation, "regions")
    bands = torch.from_numpy(np.random.default_rng(0).permutation(32 * 40) % count).view(SIZE)
    keep, fill = torch.arange(count) >= torch.arange(51)[:, None], torch.tensor(0.5)
    assert_close(passes.segments(image, bands, keep, fill), net(switched(image, bands, keep, fill)))
    assert sum(run) == 51


def test_no_masks_give_no_logits():
    passes, image, fill = engine_for(local_net(), SIZE)
    assert passes.segments(image, cells(SIZE, 3), draws(0, 3), fill).shape == (0, 3)
    assert passes.windows(image, torch.zeros(0, 4, dtype=torch.int64), fill).shape == (0, 3)


def test_an_untraceable_model_runs_plainly(run):
    net = network_of([lambda: Call(lambda x: x if x.sum() > -1e9 else -x)], "flatten", SIZE)
    passes, image, fill = engine_for(net, SIZE)
    boxes = grid(SIZE, 8, 8)
    assert_close(passes.windows(image, boxes, fill), net(boxed(image, boxes, fill)))
    assert not run
    assert passes.model.passes == len(boxes)


def test_a_wrong_rewrite_fails_its_check(monkeypatch):
    monkeypatch.setattr(rewrite, "_IDLE", {nn.LeakyReLU})
    net = local_net()
    images = nets.images(5, SIZE)
    assert_close(engine_for(net, SIZE)[0](images), net(images))


def test_a_wrong_reach_fails_its_check(monkeypatch):
    monkeypatch.setattr(reach, "_POINTWISE", reach._POINTWISE | {"flip"})
    net = network_of([same, lambda: Call(lambda x: x.flip(3))], "flatten", SIZE)
    passes, image, fill = engine_for(net, SIZE)
    boxes = grid(SIZE, 2, 2)
    assert_close(passes.windows(image, boxes, fill), net(boxed(image, boxes, fill)))


def test_a_hook_that_changes_a_layer_is_kept():
    net = local_net()
    net[2].register_forward_hook(lambda module, inputs, output: output.flip(2))
    passes, image, fill = engine_for(net, SIZE)
    boxes = grid(SIZE, 3, 3)
    assert_close(passes.windows(image, boxes, fill), net(boxed(image, boxes, fill)))


def test_batches_follow_the_model_and_each_is_built_once(run):
    """The dense layer is wide enough to take several batches at once."""
    layers = [nn.Conv2d(3, 4, 1), nn.Flatten(), nn.Linear(4 * 32 * 40, 256), nn.Linear(256, 3)]
    net = nets.seeded(lambda: nn.Sequential(*layers)).requires_grad_(False)
    passes, image, _ = engine_for(net, SIZE)
    images = nets.images(70, SIZE)
    passes(image[None])
    for size in (6, 3):
        passes.model.batch_size, built = size, []
        run.clear()
        assert_close(
            passes.built(70, lambda rows, built=built: built.append(rows) or images[rows]), net(images)
        )
        assert built == [slice(at, min(at + size, 70)) for at in range(0, 70, size)]
        assert max(run) == size


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_lower_precision_is_used_and_stays_close(device, precision):
    passes, image, fill = engine_for(local_net(), SIZE, device)
    inputs = (image, cells(SIZE, 14).to(device), draws(200, 14).to(device), fill)
    exact = passes.segments(*inputs)
    passes.model.precision = precision
    rough = passes.segments(*inputs)
    assert rough.dtype == torch.float32
    assert 1e-5 < (rough - exact).abs().max() / exact.abs().max() < 0.05


def test_the_model_and_the_inputs_are_left_as_they_were():
    passes, image, fill = engine_for(nets.resnet(), SIZE)
    state = {name: value.clone() for name, value in passes.model.state_dict().items()}
    modules = repr(passes.model)
    passes.windows(image, grid(SIZE, 4, 4), fill)
    torch.testing.assert_close(passes.model.state_dict(), state, rtol=0, atol=0)
    assert repr(passes.model) == modules
    assert torch.equal(torch.stack([image, fill]), nets.images(2, SIZE))


def test_a_small_job_makes_no_copy(monkeypatch):
    monkeypatch.setattr(engine, "FEWEST_PIXELS", 2 * 32 * 40)
    monkeypatch.delattr(engine, "fast_copy")
    net = local_net()
    passes, image, _ = engine_for(net, SIZE)
    assert_close(passes(image[None]), net(image[None]))


def test_the_fast_copy_frees_its_weights_with_the_engine():
    passes, image, fill = engine_for(local_net(), SIZE)
    passes.windows(image, grid(SIZE, 4, 4), fill)
    weights = weakref.ref(passes._copies[image.shape].network.cuts[-1].readout.weight)
    del passes
    assert weights() is None
