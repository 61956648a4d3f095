import itertools

import pytest
import torch
from mmdet.models.necks import FPN
from torch.nn import functional
from torch.testing import assert_close
from torchvision.ops import deform_conv2d

from mmhen.models import ACFPN, UFPN
from mmhen.models.deform_conv import deform_conv3x3

WIDTHS = [4, 6, 8, 12]


def stages(top=(3, 4)):
    return [torch.randn(2, width, top[0] << 3 - i, top[1] << 3 - i) for i, width in enumerate(WIDTHS)]


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(("size", "dilation"), [((6, 9), 1), ((16, 16), 3), ((16, 16), 24), ((1, 2), 6)])
def test_deformable_convolution_equals_torchvisions_forwards_and_backwards(size, dilation):
    shapes = (2, 3, *size), (2, 18, *size), (4, 3, 3, 3), (4,)
    inputs = [(2 * torch.randn(shape, dtype=torch.float64)).requires_grad_() for shape in shapes]
    ours = deform_conv3x3(*inputs, dilation)
    theirs = deform_conv2d(*inputs, padding=dilation, dilation=dilation)
    assert_close(ours, theirs)
    pull = torch.randn_like(ours)
    assert_close(torch.autograd.grad(ours, inputs, pull), torch.autograd.grad(theirs, inputs, pull))


def test_the_dense_path_has_the_12_79_million_parameters_of_the_authors_code():
    with torch.device("meta"):
        context = ACFPN([256, 512, 1024, 2048], 256, 5).context
    offsets = sum(count(block[3].offsets) for block in context.blocks)
    assert round((count(context) - offsets - 2048 * 256) / 1e6, 2) == 12.79
    assert [(block[1].num_groups, block[3].dilation[0], block[5].p) for block in context.blocks] == [
        (32, dilation, 0.1) for dilation in (3, 6, 12, 18, 24)
    ]


def test_fresh_context_extraction_is_dense_dilated_convolution_beside_the_pooled_map():
    neck = ACFPN(WIDTHS, 16, 5).eval()
    neck.init_weights()
    seen = top = torch.randn(1, 12, 26, 26)
    for block, dilation in zip(neck.context.blocks, (3, 6, 12, 18, 24), strict=True):
        inner = functional.group_norm(functional.conv2d(seen, block[0].weight), 8).relu()
        context = functional.conv2d(
            inner, block[3].weight, block[3].bias, padding=dilation, dilation=dilation
        )
        seen = torch.cat([seen, context.relu()], dim=1)
    upsampled = functional.interpolate(functional.adaptive_avg_pool2d(top, 1), (26, 26))
    fused = functional.conv2d(torch.cat([seen[:, 12:], upsampled], dim=1), neck.context.fuse[0].weight)
    assert_close(neck.context(top), functional.group_norm(fused, 4), atol=1e-4, rtol=0)


def test_attention_follows_its_equations_place_by_place():
    attention = ACFPN(WIDTHS, 16, 5).attention
    for parameter in attention.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    context = torch.randn(2, 16, 2, 3)
    top = torch.randn(2, 12, 2, 3)
    places = list(itertools.product(range(2), range(3)))

    def gate(module, features, here):
        w_q = module.query.weight[..., 0, 0]
        w_k = module.key.weight[..., 0, 0]
        affinities = [(w_q @ features[:, *here]) @ (w_k @ features[:, *there]) / 8**0.5 for there in places]
        return torch.stack(affinities).sigmoid().mean()

    for f, f5, found in zip(context, top, attention(context, top), strict=True):
        for here in places:
            value = attention.value.weight[..., 0, 0] @ f[:, *here]
            gates = gate(attention.context_gate, f, here), gate(attention.content_gate, f5, here)
            assert_close(found[:, *here], f[:, *here] + gates[0] * value + gates[1] * value)


def test_the_context_joins_the_top_lateral_and_so_reaches_every_level():
    neck = ACFPN(WIDTHS, 16, 5).eval()
    inputs = stages()
    plain = FPN(WIDTHS, 16, 5)
    assert not plain.load_state_dict(neck.state_dict(), strict=False).missing_keys
    context = neck.attention(neck.context(inputs[-1]), inputs[-1])
    for ours, theirs, smooth in zip(neck(inputs), plain(inputs), neck.fpn_convs, strict=False):
        added = functional.conv2d(
            functional.interpolate(context, ours.shape[2:]), smooth.conv.weight, padding=1
        )
        assert_close(ours, theirs + added, atol=1e-4, rtol=0)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_every_tensor_of_ac_fpn_gets_a_gradient_at_the_first_step(precision):
    neck = ACFPN(WIDTHS, 16, 5)
    neck.init_weights()
    with torch.autocast("cpu", enabled=precision == torch.bfloat16):
        levels = neck(stages())
    sum((level * torch.randn_like(level)).sum() for level in levels).backward()
    assert [name for name, parameter in neck.named_parameters() if parameter.grad.abs().max() < 1e-4] == []


def opened_u_fpn():
    neck = UFPN([3, *WIDTHS], 16, 5)
    for step in neck.bottom_up:
        torch.nn.init.normal_(step[1].weight)
    return neck


def test_u_fpn_is_an_fpn_plus_a_bottom_up_path():
    neck = opened_u_fpn()
    plain = FPN(WIDTHS, 16, 5)
    inputs = stages()
    plain.load_state_dict(neck.state_dict(), strict=False)
    stem = torch.randn(2, 3, 48, 64)
    ours = neck([stem, *inputs])
    theirs = plain(inputs)
    upsampled = neck.narrow(theirs[0]).repeat_interleave(2, 2).repeat_interleave(2, 3)
    below = [neck.detail(torch.cat([stem, upsampled], 1)).relu(), *ours]
    for level in range(4):
        assert_close(ours[level], theirs[level] + neck.bottom_up[level](below[level]))
    assert torch.equal(ours[4], ours[3][..., ::2, ::2])


def test_a_fresh_u_fpn_is_a_plain_fpn():
    neck = UFPN([3, *WIDTHS], 16, 5)
    plain = FPN(WIDTHS, 16, 5)
    inputs = stages()
    neck.init_weights()
    plain.load_state_dict(neck.state_dict(), strict=False)
    assert all(map(torch.equal, neck([torch.randn(2, 3, 48, 64), *inputs]), plain(inputs)))
    assert neck.detail.weight.any()


def test_u_fpn_carries_stride_2_details_to_every_level_of_an_odd_sized_image():
    sizes = [(35, 27), (18, 14), (9, 7), (5, 4), (3, 2)]
    stem, *rest = (torch.randn(1, width, *size) for width, size in zip([3, *WIDTHS], sizes, strict=True))
    for level in opened_u_fpn()([stem.requires_grad_(), *rest]):
        assert torch.autograd.grad(level.sum(), stem, retain_graph=True)[0].any()
