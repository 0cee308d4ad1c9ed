"""One or more cases for each operator, in the spelling of Paddle 1 and 2.

A case's keywords are its inputs (arrays, Weights, or lists of them) and its attributes. What a case
leaves out is left out of the protobuf too, which tests the defaults.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from paddle_programs import Weight

BOOL, INT32, INT64, FLOAT32, FLOAT64, UINT8 = 0, 2, 3, 5, 6, 20

random = np.random.default_rng(0)


def real(*shape, low=-2.0, high=2.0):
    return np.asarray(random.uniform(low, high, shape), np.float32)


def positive(*shape):
    return real(*shape, low=0.2, high=3)


def whole(*shape, low=-9, high=10, dtype=np.int64):
    return np.asarray(random.integers(low, high, shape), dtype)


def mask(*shape):
    return whole(*shape, low=0, high=2, dtype=bool)


def weight(*shape):
    return Weight(real(*shape, low=-1, high=1))


def i32(*values):
    return np.array(values, np.int32)


def i64(*values):
    return np.array(values, np.int64)


def f32(*values):
    return np.array(values, np.float32)


def boxes(*shape, size=1.0):
    low = real(*shape, 2, low=0, high=0.5 * size)
    return np.concatenate([low, low + real(*shape, 2, low=0.1 * size, high=0.5 * size)], -1)


@dataclass
class Case:
    operator: str
    #: The output slots to compare. A slot of three tensors is "Out*3".
    outputs: str
    inputs: dict
    attributes: dict
    #: For an operator that Paddle can no longer run: its name, and the attributes that differ. The
    #: case runs its successor in Paddle, and the protobuf is rewritten for Skiff.
    retired: str = ""
    retired_attributes: dict = field(default_factory=dict)
    translates: bool = True


CASES = []


def case(operators, outputs="Out", /, **arguments):
    """Adds a case for each of the operators, which are separated by spaces."""

    def is_input(value):
        first = value[0] if isinstance(value, list) and value else value
        return isinstance(first, np.ndarray | Weight)

    inputs = {name: value for name, value in arguments.items() if is_input(value)}
    attributes = {name: value for name, value in arguments.items() if name not in inputs}
    CASES.extend(Case(name, outputs, inputs, attributes) for name in operators.split())


def retired(name, **attributes):
    """Adds the last case again, for the operator that its own operator replaced."""
    last = CASES[-1]
    CASES.append(Case(last.operator, last.outputs, last.inputs, last.attributes, name, attributes))


def only_protobuf():
    """Marks the last case as one that Paddle cannot translate to a JSON program and then run."""
    CASES[-1].translates = False


def activations():
    x = real(2, 3, 4, 5, low=-8, high=8)
    case("brelu celu elu gelu hard_shrink hard_sigmoid hard_swish leaky_relu logsigmoid", X=x)
    case("mish relu relu6 selu sigmoid silu softplus softshrink softsign stanh swish", X=x)
    case("tanh_shrink thresholded_relu", X=x)
    case("brelu", X=x, t_min=-1.0, t_max=2.0)
    case("celu elu leaky_relu", X=x, alpha=1.5)
    case("gelu", X=x, approximate=True)
    case("hard_shrink mish softplus", X=x, threshold=2.0)
    case("hard_sigmoid", X=x, slope=1 / 6, offset=0.4)
    case("logit", X=real(3, 4, low=0, high=1))
    case("logit", X=real(3, 4, low=-1, high=2), eps=0.1)
    case("maxout", X=real(2, 6, 3, 3), groups=2)
    case("maxout", X=real(2, 3, 3, 6), groups=3, axis=-1)
    case("prelu", X=x, Alpha=weight(1))
    case("prelu", X=x, Alpha=weight(3), mode="channel")
    case("prelu", X=x, Alpha=weight(5), mode="channel", data_format="NHWC")
    case("prelu", X=x, Alpha=weight(1, 3, 4, 5), mode="element")
    case("selu", X=x, scale=1.2, alpha=0.7)
    case("softplus", X=x, beta=3.0)
    case("softshrink", X=x, **{"lambda": 2.0})
    case("stanh", X=x, scale_a=0.3, scale_b=2.0)
    case("swiglu", "out", x=real(3, 8))
    case("swiglu", "out", x=real(3, 8), y=real(3, 8))
    case("thresholded_relu", X=x, threshold=2.0, value=-1.0)


def functions():
    x = real(3, 5, low=-4, high=4)
    case("abs asinh atan ceil cos cosh erf exp expm1 floor sign sin sinh square tanh trunc", X=x)
    case("acos asin atanh tan", X=real(3, 5, low=-0.9, high=0.9))
    case("acosh log log10 log1p log2 reciprocal rsqrt sqrt", X=positive(3, 5) + 1)
    case("expm1 log1p", X=f32(0, 1e-9, -0.3, 0.4))
    halves = f32(-2.5, -1.5, -0.4, 0.5, 1.5, 2.5, 2.6)
    case("round", X=halves)
    case("rint", "out", x=halves)
    case("round", X=x, decimals=1)
    case("round", X=i64(7, -16, 25), decimals=-1)
    case("abs sign square", X=whole(7))
    case("isfinite_v2 isinf_v2 isnan_v2", X=f32(1, np.inf, -np.inf, np.nan, 0))
    for dtype in (BOOL, INT32, INT64, FLOAT64):
        case("cast", X=f32(-2.7, 0, 0.4, 3.9), in_dtype=FLOAT32, out_dtype=dtype)
    case("cast", X=whole(5, low=0, dtype=np.uint8), in_dtype=UINT8, out_dtype=FLOAT32)
    case("clip", X=x, min=-1.0, max=0.5)
    case("clip", X=x, Min=f32(-0.5), Max=f32(2), min=0.0, max=0.0)
    case("clip", X=whole(9, dtype=np.int32), min=-2.0, max=3.0)
    case("dropout", X=x, is_test=True)
    case("dropout", X=x, is_test=True, dropout_prob=0.2)
    case("dropout", X=x, is_test=True, dropout_implementation="upscale_in_train")
    case("increment", X=i64(4))
    case("increment", X=f32(4), step=0.5)
    case("pow", X=positive(3, 4), factor=2.5)
    case("pow", X=x, FactorTensor=f32(2))
    case("pow", X=whole(5), factor=3.0)
    case("scale", X=x)
    case("scale", X=x, scale=2.0, bias=0.5)
    case("scale", X=x, ScaleTensor=f32(3), bias=0.5, bias_after_scale=False)
    case("scale", X=whole(5), scale=2.0, bias=-3.0)


def binary_functions():
    basic = " ".join(f"elementwise_{name}" for name in ("add", "sub", "mul", "div", "min", "max"))
    case(basic, X=real(2, 3, 4), Y=positive(3, 1))
    case(basic, X=real(2, 3, 4, 5), Y=Weight(positive(3)), axis=1)
    case("elementwise_sub", X=real(2, 3, 4, 5), Y=real(2, 3), axis=0)
    case("elementwise_sub", X=real(3), Y=real(2, 3, 4), axis=1)
    only_protobuf()
    case("elementwise_sub", X=real(2, 3), Y=real())
    signed = i64(2, -3, 4, -5)
    case(basic + " elementwise_floordiv elementwise_mod", X=whole(6, 4), Y=signed)
    case("elementwise_floordiv elementwise_mod", X=real(6, 4) * 9, Y=signed.astype(np.float32))
    case("trunc_divide", "out", x=real(6, 4) * 9, y=signed.astype(np.float32))
    case("elementwise_pow", X=positive(2, 3), Y=real(3))
    case("elementwise_fmax elementwise_fmin", X=f32(1, np.nan, 3, 4), Y=f32(2, 2, np.nan, 1))
    case("elementwise_heaviside", X=f32(-1, 0, 2), Y=real(2, 3))
    case("atan2", X1=real(3, 4), X2=real(3, 4))
    for dtype in (np.int32, np.float32):
        operands = {"X": whole(4, 6, low=6, dtype=dtype), "Y": whole(6, low=6, dtype=dtype)}
        case("equal not_equal less_than less_equal greater_than greater_equal", **operands)
    case("logical_and logical_or logical_xor bitwise_and", X=mask(3, 8), Y=mask(8))
    case("logical_and bitwise_and bitwise_or bitwise_xor", X=whole(3, 8), Y=whole(8))
    case("logical_not bitwise_not", X=mask(8))
    case("logical_not bitwise_not", X=i32(0, 5, -1))
    case("lerp", X=real(2, 3), Y=real(3), Weight=real(2, 1))
    case("masked_fill", "out", x=real(2, 3, 4), mask=mask(3, 1), value=f32(-7))
    case("sum", X=[real(2, 3), real(2, 3), real(2, 3)])
    case("where", Condition=mask(3, 4), X=real(3, 4), Y=real(3, 4))


def convolutions():
    x = real(2, 4, 9, 8)
    windows = [
        {},
        {"strides": [2, 1], "paddings": [1, 2], "dilations": [1, 2]},
        {"strides": [2, 2], "paddings": [0, 1, 2, 1]},
        {"strides": [2, 3], "paddings": [1, 1], "padding_algorithm": "VALID"},
        {"strides": [2, 2], "dilations": [2, 2], "padding_algorithm": "SAME"},
    ]
    for window in windows:
        case("conv2d", "Output", Input=x, Filter=weight(6, 4, 3, 2), **window)
        case("depthwise_conv2d", "Output", Input=x, Filter=weight(8, 1, 3, 3), groups=4, **window)
        case("conv2d_transpose", "Output", Input=x, Filter=weight(4, 3, 3, 4), **window)
    last = {"Input": real(2, 6, 7, 4), "data_format": "NHWC", "groups": 2}
    case("conv2d conv2d_transpose", "Output", Filter=real(4, 2, 3, 3), **last)

    up = {"Input": real(1, 3, 5, 5), "strides": [2, 2], "paddings": [1, 1]}
    sizes = {"output_padding": [1, 1], "output_size": [10, 10]}
    case("conv2d_transpose", "Output", Filter=weight(3, 2, 3, 3), output_padding=[1, 0], **up)
    case("conv2d_transpose", "Output", Filter=weight(3, 2, 3, 3), output_size=[9, 10], **up)
    case("conv2d_transpose", "Output", Filter=weight(3, 2, 3, 3), **sizes, **up)
    case("depthwise_conv2d_transpose", "Output", Filter=weight(3, 1, 3, 3), groups=3, **sizes, **up)

    volume = {"Input": real(1, 2, 4, 5, 6), "Filter": weight(2, 2, 2, 3, 3)}
    case("conv3d conv3d_transpose", "Output", **volume)
    case("conv3d conv3d_transpose", "Output", strides=[1, 2, 2], paddings=[1, 0, 1], **volume)

    plain = {"Input": x, "Offset": real(2, 18, 7, 6), "Filter": weight(6, 4, 3, 3)}
    case("deformable_conv_v1", "Output", **plain)
    case("deformable_conv", "Output", Mask=positive(2, 9, 7, 6), **plain)
    grouped = {"Offset": real(2, 24, 5, 8), "Mask": positive(2, 12, 5, 8), "groups": 2}
    grouped |= {"strides": [2, 1], "paddings": [1, 1], "dilations": [1, 2], "deformable_groups": 2}
    case("deformable_conv", "Output", Input=x, Filter=weight(6, 2, 3, 2), **grouped)

    patches = {"kernel_sizes": [3, 2], "strides": [2, 1], "dilations": [1, 2]}
    case("unfold", "Y", X=x, paddings=[1, 0, 2, 1], **patches)


def pools():
    x = real(2, 3, 9, 8)
    windows = [
        {"ksize": [2, 3]},
        {"ksize": [3, 3], "strides": [2, 2], "paddings": [1, 1]},
        {"ksize": [3, 3], "strides": [2, 2], "paddings": [0, 1, 1, 2], "exclusive": False},
        {"ksize": [2, 3], "strides": [2, 2], "ceil_mode": True},
        {
            "ksize": [3, 3],
            "strides": [2, 2],
            "paddings": [1, 1],
            "ceil_mode": True,
            "exclusive": False,
        },
        {"ksize": [3, 3], "strides": [2, 2], "padding_algorithm": "SAME"},
        {"ksize": [3, 3], "paddings": [1, 1], "padding_algorithm": "VALID"},
        {"ksize": [2, 2], "paddings": [1, 1], "global_pooling": True},
        {"ksize": [2, 2], "data_format": "NHWC"},
    ]
    for kind, window in product(("max", "avg"), windows):
        case("pool2d", X=x, pooling_type=kind, **window)
    counting = {"X": x, "pooling_type": "avg", "exclusive": False, "strides": [2, 2]}
    case("pool2d", ksize=[4, 3], padding_algorithm="SAME", **counting)
    case("pool2d", ksize=[3, 3], paddings=[1, 0, 2, 0], ceil_mode=True, **counting)
    # Adaptive maxima are exported as max_pool2d_with_index.
    case("pool2d", X=x, pooling_type="avg", ksize=[4, 3], adaptive=True)
    case("pool2d", X=x, pooling_type="avg", ksize=[1, 1], adaptive=True, data_format="NHWC")
    volume = real(1, 2, 4, 5, 6)
    for kind in ("max", "avg"):
        case(
            "pool3d",
            X=volume,
            pooling_type=kind,
            ksize=[2, 3, 3],
            strides=[1, 2, 2],
            paddings=[0, 1, 1],
        )
    case("pool3d", X=volume, pooling_type="avg", ksize=[2, 2, 4], adaptive=True)
    for window in (windows[0], windows[1], windows[3], {"ksize": [4, 3], "adaptive": True}):
        case("max_pool2d_with_index", "Out Mask", X=x, **window)
    places = {"Indices": i32(0, 3, 12, 11).reshape(1, 1, 2, 2), "unpooling_type": "max"}
    case("unpool", X=real(1, 1, 2, 2), ksize=[2, 2], strides=[2, 2], output_size=[4, 5], **places)
    case("max_pool3d_with_index", "Out Mask", X=volume, ksize=[2, 2, 2], strides=[2, 2, 2])


def normalizations():
    x = real(2, 6, 4, 6)
    affine = {"Scale": weight(6), "Bias": weight(6)}
    stored = {"Mean": weight(6), "Variance": Weight(positive(6)), "is_test": True}
    case("batch_norm", "Y", X=x, **affine, **stored)
    retired("sync_batch_norm")
    case("batch_norm", "Y", X=x, data_layout="NHWC", epsilon=1e-3, **affine, **stored)
    case("batch_norm", "Y", X=real(3, 6), **affine, **stored)
    case("affine_channel", X=x, data_layout="NCHW", **affine)
    case("affine_channel", X=x, data_layout="NHWC", **affine)
    case("group_norm", "Y", X=x, groups=2, **affine)
    case("group_norm", "Y", X=x, groups=3, data_layout="NHWC", epsilon=0.1)
    case("instance_norm layer_norm", "Y", X=x)
    case("instance_norm", "Y", X=real(2, 6, 5), epsilon=0.1, **affine)
    case("layer_norm", "Y", X=x, begin_norm_axis=3, epsilon=1e-3, **affine)
    case("layer_norm", "Y", X=x, begin_norm_axis=2, Scale=weight(24), Bias=weight(24))
    case("lrn", X=x)
    case("lrn", X=x, n=3, k=1.0, alpha=0.3, beta=0.6, data_format="NHWC")
    case("norm", X=x, axis=1)
    case("norm", X=x, axis=-1, epsilon=0.5)
    case("softmax log_softmax", X=x)
    case("softmax log_softmax", X=x, axis=1)


def matrices():
    for x, y in [
        ((3, 4), (4, 5)),
        ((2, 3, 4), (4, 5)),
        ((2, 2, 3, 4), (2, 2, 4, 5)),
        ((3, 4), (4,)),
    ]:
        case("matmul matmul_v2", X=real(*x), Y=real(*y))
    case("matmul_v2", X=real(4), Y=real(4))
    case("matmul_v2", X=real(2, 1, 4, 3), Y=real(5, 4, 2), trans_x=True)
    case("matmul_v2", X=real(2, 3, 4), Y=weight(5, 4), trans_y=True)
    case("matmul", X=real(2, 4, 3), Y=real(2, 5, 4), transpose_X=True, transpose_Y=True)
    case("matmul", X=real(3, 4), Y=real(4, 5), alpha=0.5)
    case("mul", X=real(2, 3, 4), Y=weight(12, 5))
    case("mul", X=real(2, 3, 4), Y=weight(2, 2, 5, 2), x_num_col_dims=2, y_num_col_dims=2)
    case("fc", Input=real(2, 3, 4), W=weight(12, 5))
    case(
        "fc",
        Input=real(2, 3, 4),
        W=weight(4, 5),
        Bias=weight(5),
        in_num_col_dims=2,
        activation_type="relu",
    )
    case("linear_v2", "out", input=real(2, 3, 4), weight=weight(4, 4), bias=weight(4))
    case(
        "linear_v2",
        "out",
        input=real(3, 4),
        weight=weight(4, 4),
        bias=weight(4),
        transpose_weight=True,
    )
    case("addmm", Input=real(1, 5), X=real(3, 4), Y=real(4, 5))
    case("addmm", Input=real(3, 5), X=real(3, 4), Y=real(4, 5), Alpha=0.5, Beta=2.0)
    case(
        "bilinear_tensor_product",
        X=real(2, 3),
        Y=real(2, 4),
        Weight=weight(5, 3, 4),
        Bias=weight(1, 5),
    )
    case("baddbmm", Input=real(2, 3, 5), X=real(2, 3, 4), Y=real(2, 4, 5), Alpha=0.5, Beta=2.0)
    case("bmm", X=real(2, 3, 4), Y=real(2, 4, 5))
    case("dot", X=real(2, 4), Y=real(2, 4))
    case("mv", X=real(3, 4), Vec=real(4))
    case("einsum", Operands=[real(2, 3, 4), real(2, 5, 4)], equation="bqd,bkd->bqk")
    case("einsum", Operands=[real(2, 3, 4)], equation="aij->ja")
    case("inverse", "Output", Input=real(2, 4, 4) + 6 * np.eye(4, dtype=np.float32)[[2, 0, 3, 1]])


def resampling():
    x = real(2, 3, 6, 8)
    aligned = [(True, 1), (False, 0), (False, 1)]
    for method, (corners, mode) in product(("nearest", "bilinear", "bicubic"), aligned):
        common = {"X": x, "interp_method": method, "align_corners": corners, "align_mode": mode}
        case(f"{method}_interp_v2", out_h=13, out_w=5, **common)
        if method == "bicubic":
            retired("bicubic_interp")
        else:
            case(f"{method}_interp", scale=1.7, **common)
        case(f"{method}_interp_v2", scale=[1.7, 0.5], **common)
    for method in ("nearest", "bilinear"):
        common = {"X": x, "interp_method": method, "align_corners": False, "align_mode": 0}
        both = f"{method}_interp {method}_interp_v2"
        case(both, OutSize=i32(9, 4), out_h=2, out_w=2, **common)
        case(both, SizeTensor=[i32(1), i32(11)], **common)
        case(both, Scale=f32(2), **common)
        # A size that stays is resampled too, unless all of them stay.
        for scales in ([1.1, 2.0], [1.1, 1.1]):
            case(f"{method}_interp_v2", scale=scales, **common)
        case(both, out_h=4, out_w=7, data_layout="NHWC", **common)
    volume = real(1, 2, 3, 4, 5)
    single = {"out_w": 1, "align_corners": False, "align_mode": 0}
    case("linear_interp_v2", X=real(2, 3, 7), interp_method="linear", **single)
    case("trilinear_interp_v2", X=volume, interp_method="trilinear", out_d=1, out_h=3, **single)
    for corners, mode in aligned:
        common = {"align_corners": corners, "align_mode": mode}
        case("linear_interp_v2", X=real(2, 3, 7), interp_method="linear", out_w=12, **common)
        retired("linear_interp")
        case(
            "trilinear_interp_v2",
            X=volume,
            interp_method="trilinear",
            out_d=5,
            out_h=3,
            out_w=8,
            **common,
        )
        retired("trilinear_interp")
    case(
        "nearest_interp_v2",
        X=volume,
        interp_method="nearest",
        scale=[2.0, 1.5, 2.0],
        align_corners=False,
    )

    grid = real(2, 4, 5, 2, low=-1.4, high=1.4)
    case("grid_sampler", "Output", X=x, Grid=grid)
    for mode, padding, corners in product(
        ("bilinear", "nearest"), ("zeros", "border", "reflection"), (True, False)
    ):
        case(
            "grid_sampler",
            "Output",
            X=x,
            Grid=grid,
            mode=mode,
            padding_mode=padding,
            align_corners=corners,
        )
    case("grid_sampler", "Output", X=volume, Grid=real(1, 2, 3, 2, 3, low=-1, high=1))
    case("affine_grid", "Output", Theta=real(2, 2, 3), output_shape=[2, 1, 3, 4])
    case(
        "affine_grid",
        "Output",
        Theta=real(2, 2, 3),
        OutputShape=i32(2, 1, 4, 3),
        align_corners=False,
    )
    for layout in ("NCHW", "NHWC"):
        common = {"X": real(6, 8, 4, 8), "data_format": layout}
        case("pixel_shuffle", upscale_factor=2, **common)
        case("pixel_unshuffle", downscale_factor=2, **common)
        case("channel_shuffle", groups=2, **common)
        case("temporal_shift", seg_num=3, **common)
    case("temporal_shift", X=real(4, 7, 2, 2), seg_num=2, shift_ratio=0.4)
    case("shuffle_channel", X=real(2, 6, 2, 3), group=3)


def movement():
    x = real(2, 3, 4, 5)
    case("assign share_data is_empty", X=x)
    case("is_empty", X=real(2, 0))
    case("memcpy", X=x, dst_place_type=0)
    case("print", In=f32(1), first_n=1, message="", summarize=1)
    case("shape size", Input=x)
    case("shape64", "out", input=x)
    case("flatten2", X=x)
    case("flatten2", X=x, axis=3)
    retired("flatten")
    case("flatten_contiguous_range", X=x, start_axis=1, stop_axis=-2)
    case("flatten_contiguous_range", X=real(), start_axis=0, stop_axis=-1)
    case("reshape reshape2", X=x, shape=[0, -1, 2, 0])
    case("reshape2", X=x, Shape=i32(6, -1), shape=[6, 20])
    case("reshape2", X=x, ShapeTensor=[i32(4), i32(0), i32(-1)], shape=[4, 3, 10])
    thin = real(1, 3, 1, 2)
    case("squeeze2", X=thin)
    case("squeeze2", X=thin, axes=[0, 1])
    case("squeeze2", X=thin, axes=[-2])
    retired("squeeze")
    case("unsqueeze2", X=x, AxesTensor=i32(1), axes=[1])
    case("unsqueeze2", X=x, axes=[2, 0, -1])
    retired("unsqueeze")
    case("transpose transpose2", X=x, axis=[0, 2, 3, 1])
    case("concat", X=[real(2, 3), real(0, 3), real(1, 3)])
    case("concat", X=[real(2, 3), real(2, 1)], axis=-1)
    case("concat", X=[real(2, 3), real(2, 1)], AxisTensor=Weight(i32(1)))
    case("stack", "Y", X=[real(2, 3), real(2, 3)])
    case("stack", "Y", X=[real(2, 3), real(2, 3)], axis=-1)
    case("broadcast_tensors", "Out*2", X=[real(2, 1), real(3)])
    case("meshgrid", "Out*3", X=[real(2), real(3), real(4)])
    case("expand", X=thin, expand_times=[2, 2, 1, 3])
    case("expand_v2", X=thin, shape=[2, 4, -1, 5, -1])
    case("expand_v2", X=real(3, 1), Shape=i32(2, 3, 4))
    case("expand_as_v2", X=real(3, 1), target_shape=[2, 3, 4])
    case("expand_as_v2", X=real(3, 1), Y=real(3, 4), target_shape=[3, 4])

    case("tile", X=thin, repeat_times=[2, 3])
    case("tile", X=real(3), repeat_times=[2, 1, 2])
    case("tile", X=real(2, 3), RepeatTimes=i32(2, 2))
    case("repeat_interleave", X=x, Repeats=2, dim=1)
    case("repeat_interleave", X=x, RepeatsTensor=i64(2, 0, 1, 3), dim=-2)
    case("pad", X=x, paddings=[0, 1, 2, 0, 0, 0, 1, 3], pad_value=1.5)
    for mode, layout in product(
        ("constant", "reflect", "replicate", "circular"), ("NCDHW", "NDHWC")
    ):
        case(
            "pad3d",
            X=real(2, 3, 4, 5, 3),
            paddings=[1, 2, 0, 3, 2, 1],
            mode=mode,
            value=0.5,
            data_format=layout,
        )
    case("pad3d", X=real(1, 2, 2, 3, 3), Paddings=i32(1, 0, 0, 2, 1, 1), paddings=[0] * 6)
    case("pad", X=x, paddings=[0, 0, 0, 0, 1, 2, 3, 0], pad_value=2.0)
    retired("pad2d", paddings=[1, 2, 3, 0])
    case("tril_triu", X=x)
    case("tril_triu", X=x, lower=True, diagonal=-1)


def slicing():
    x = real(4, 6, 5)
    case("slice", Input=x, axes=[0, 2], starts=[1, -3], ends=[2**31 - 1, -1])
    case("slice", Input=x, axes=[1], starts=[-1], ends=[100], decrease_axis=[1])
    case("slice", Input=real(3), axes=[0], starts=[1], ends=[2], decrease_axis=[0])
    computed = {"Input": x, "axes": [0, 1], "infer_flags": [-1, -1]}
    case("slice", StartsTensor=i32(1, 2), EndsTensor=i32(3, 9), **computed)
    case(
        "slice",
        StartsTensorList=[i32(-1), i32(2)],
        EndsTensorList=[i32(0), i32(4)],
        decrease_axis=[0],
        **computed,
    )
    for starts, ends, strides in [
        ([0, 1], [4, 6], [2, 3]),
        ([3, -1], [0, -7], [-1, -2]),
        ([-5, -9], [-9, 4], [-1, 1]),
    ]:
        case(
            "strided_slice",
            Input=x,
            axes=[0, 1],
            starts=starts,
            ends=ends,
            strides=strides,
            infer_flags=[1, 1],
        )
    case(
        "strided_slice",
        StartsTensor=i32(1, 5),
        EndsTensor=i32(4, 1),
        StridesTensor=i32(2, -1),
        **computed,
    )
    case("crop crop_tensor", X=x, shape=[2, 3, 2], offsets=[1, 2, 0])
    case("crop_tensor", X=x, Shape=i32(2, 3, 4), Offsets=i32(0, 1, 1))
    case("flip reverse", X=x, axis=[0, -1])
    case("roll", X=x, shifts=[7])
    case("roll", X=x, shifts=[-1, 8], axis=[0, 2])
    case("roll", X=x, ShiftsTensor=i64(2), axis=[1])
    case("split", "Out*2", X=x, num=2)
    case("split", "Out*3", X=x, sections=[1, -1, 2], axis=2)
    case("split", "Out*2", X=x, SectionsTensorList=[i32(2), i32(4)], sections=[-1, -1], axis=1)
    case("unbind", "Out*4", X=x)
    case("unstack", "Y*5", X=x, axis=-1, num=5)
    region = {"Input": x, "axes": [0, 2], "starts": [1, 4], "ends": [3, 0], "steps": [1, -2]}
    case("set_value", ValueTensor=real(6, 1), **region)
    case("set_value", values=[2.5], shape=[1], **region)
    row = {"Input": x, "axes": [1], "starts": [2], "ends": [3], "steps": [1], "decrease_axes": [1]}
    case("set_value", ValueTensor=real(4, 5), **row)
    case("set_value", ValueTensor=real(4, 1, 5), none_axes=[2], **row)


def creation():
    case("fill_constant", shape=[2, 3], value=1.5)
    case("fill_constant", shape=[], value=1.0, dtype=BOOL)
    case("fill_constant", shape=[2], value=2.0**40 + 1, str_value=str(2**40 + 1), dtype=INT64)
    case("fill_constant", shape=[1], value=-np.inf, str_value="-inf")
    case("fill_constant", ShapeTensorList=[i32(2), i32(3)], ValueTensor=f32(4), shape=[-1, -1])
    case("fill_constant", ShapeTensor=i64(3, 1), value=7.0, dtype=INT32)
    case("fill_constant_batch_size_like", Input=real(4, 3), shape=[-1, 2], value=0.5)
    case(
        "fill_constant_batch_size_like",
        Input=real(4, 3),
        shape=[2, 5, -1],
        input_dim_idx=1,
        output_dim_idx=2,
        dtype=INT64,
        value=3.0,
    )
    case("fill_any_like", X=real(2, 3), value=2.0, dtype=INT32)
    case("fill_any_like", X=whole(2, 3))
    retired("fill_zeros_like")
    case("assign_value", shape=[2, 2], dtype=FLOAT32, values=[0.5, 1.0, -2.0, 3.0])
    case("assign_value", shape=[2], dtype=INT64, values=[-1, 2**40])
    case("empty", shape=[2, 0])
    case("eye", num_rows=3)
    case("eye", num_rows=2, num_columns=4, dtype=INT32)
    case("range", Start=f32(0.5), End=f32(3), Step=f32(0.75))
    case("range", Start=i64(7), End=i64(-2), Step=i64(-3))
    case("linspace", Start=f32(-1), Stop=f32(2), Num=i32(7), dtype=FLOAT32)
    case("linspace", Start=f32(3), Stop=f32(5), Num=i32(1), dtype=FLOAT32)
    case("one_hot_v2", X=whole(2, 3, low=0, high=4), depth_tensor=i32(5))
    case("one_hot_v2", X=whole(5, low=0, high=4), depth=4)

    case("sequence_mask", "Y", X=i64(2, 0, 4), out_dtype=FLOAT32)
    case("sequence_mask", "Y", X=i32(2, 0, 4), maxlen=6, out_dtype=INT64)


def indexing():
    x = real(4, 5, 3)
    case("diagonal trace", Input=x)
    case("trace", Input=x, offset=1, axis1=1, axis2=2)
    for offset in (0, 2, -1):
        case("diag_v2", X=real(3), offset=offset, padding_value=7.0)
        case("diag_v2", X=real(3, 4), offset=offset)
    case("diagonal", Input=x, offset=-1, axis1=2, axis2=0)
    case("diagonal", Input=x, offset=2, axis1=0, axis2=-2)
    case("gather index_select", X=x, Index=i64(3, 0, 3))
    case("gather", X=x, Index=i32(4, 1).reshape(2, 1), axis=1)
    case("gather", X=x, Index=i64(2).reshape(()), Axis=Weight(i32(2)))
    case("index_select", X=x, Index=i32(2, 0), dim=-1)
    case("gather_nd", X=x, Index=whole(2, 3, 2, low=0, high=4))
    case("index_sample", X=real(3, 6), Index=whole(3, 2, low=0, high=6))
    case("take_along_axis", "Result", Input=x, Index=whole(4, 2, 3, low=0, high=5), Axis=1)
    ids = i64(1, 5, 2, 2, 0, 4)
    for padding in ({}, {"padding_idx": 2}):
        case("lookup_table", W=weight(6, 4), Ids=ids.reshape(2, 3, 1), **padding)
        case("lookup_table_v2", W=weight(6, 4), Ids=ids.reshape(2, 3), **padding)
    case("masked_select", "Y", X=x, Mask=mask(4, 5, 3))
    case("where_index", Condition=mask(3, 4))
    case("where_index", Condition=f32(0, 0))
    case("index_add", X=x, Index=i64(1, 1, 4), AddValue=real(4, 3, 3), axis=1)
    case("index_put", "out", x=x, indices=[i64(0, 3), i64(-1, 2)], value=real(2, 3))
    case("index_put", "out", x=x, indices=[mask(4, 5)], value=f32(2), accumulate=True)
    for how in ("assign", "add", "mul", "amin", "amax"):
        case(
            "put_along_axis",
            "Result",
            Input=x,
            Index=whole(4, 1, 3, low=0, high=5),
            Value=real(4, 1, 3),
            Axis=1,
            Reduce=how,
        )
    case("scatter", X=x, Ids=i64(2, 0), Updates=real(2, 5, 3))
    case("scatter", X=x, Ids=i32(2, 0, 2), Updates=real(3, 5, 3), overwrite=False)
    case("scatter_nd_add", X=x, Index=whole(9, 2, low=0, high=2), Updates=real(9, 3))


def reductions():
    x = real(3, 4, 5)
    for axes in ({}, {"dim": [-1, 0], "keep_dim": True}, {"reduce_all": True}, {"dim": []}):
        case("reduce_sum reduce_mean reduce_max reduce_min", X=x, **axes)
        case("reduce_prod frobenius_norm", X=x, **axes)
        case("reduce_all reduce_any", X=mask(2, 8, 2), **axes)
    case("reduce_amax reduce_amin", X=x, dim=[-1, 0], keep_dim=True)
    case("reduce_amax reduce_amin", X=x, dim=[])
    case("std var", "out", x=x)
    case("std var", "out", x=x, axis=[1], keepdim=True, unbiased=False, correction=0.0)
    case("kthvalue", "Out Indices", X=x, k=2)
    case("kthvalue", "Out Indices", X=x, k=3, axis=1, keepdim=True)
    case("searchsorted", SortedSequence=f32(1, 2, 2, 4), Values=f32((0, 2), (3, 5)))
    case(
        "searchsorted",
        SortedSequence=f32((1, 2), (2, 2)),
        Values=f32((2,), (2,)),
        right=True,
        out_int32=True,
    )
    case("reduce_sum reduce_max", X=whole(3, 4), dim=[1])
    case("reduce_sum", X=whole(3, 4, dtype=np.int32), dim=[1])
    case("reduce_sum", X=mask(3, 4), dim=[1], in_dtype=BOOL, out_dtype=INT32)
    case("mean logsumexp p_norm", X=x)
    case("logsumexp", X=x * 60, axis=[1], keepdim=True)
    for order in (0.0, 1.0, 3.0, np.inf, -np.inf):
        case("p_norm", X=x, porder=order, axis=1, keepdim=True)
    case("p_norm", X=x, asvector=True)
    case("arg_max arg_min", X=whole(3, 9, high=-6, dtype=np.float32), axis=1)
    case("arg_max arg_min", X=x, axis=0, keepdims=True, dtype=INT32)
    case("arg_max", X=x, axis=0, flatten=True)
    case("argsort top_k top_k_v2", "Out Indices", X=x)
    case("argsort", "Out Indices", X=x, axis=1, descending=True)
    case("top_k", "Out Indices", X=x, k=3)
    case("top_k_v2", "Out Indices", X=x, k=2, axis=1, largest=False)
    case("top_k_v2", "Out Indices", X=x, K=i32(4))
    case("cumsum", X=x)
    case("cumsum", X=whole(3, 4), flatten=True)
    case("cumsum", X=x, axis=1, exclusive=True, reverse=True)
    case("cumprod", X=x, dim=1)


def sequences():
    for (mode, gates), directions in product(
        (("LSTM", 4), ("GRU", 3), ("RNN_TANH", 1), ("RNN_RELU", 1)), (1, 2)
    ):
        layers, hidden = directions, 3
        widths = [4] * directions + [hidden * directions] * directions * (layers - 1)
        matrices = [weight(gates * hidden, size) for width in widths for size in (width, hidden)]
        states = [real(layers * directions, 2, hidden) for _ in range(2 if mode == "LSTM" else 1)]
        common = {"Input": real(5, 2, 4), "PreState": states, "mode": mode, "is_test": True}
        common |= {"WeightList": matrices + [weight(gates * hidden) for _ in matrices]}
        common |= {"input_size": 4, "hidden_size": hidden, "num_layers": layers}
        case("rnn", f"Out State*{len(states)}", is_bidirec=directions == 2, **common)
        case(
            "rnn",
            f"Out State*{len(states)}",
            is_bidirec=directions == 2,
            SequenceLength=i32(3, 5),
            **common,
        )
    for marks, lengths in product(
        ({}, {"include_bos_eos_tag": False}), (i64(6, 1, 4), i64(2, 3, 3), i64(1, 1, 1))
    ):
        case(
            "viterbi_decode",
            "Scores Path",
            Input=real(3, 6, 5),
            Transition=weight(5, 5),
            Length=lengths,
            **marks,
        )


def anchors():
    features = {"Input": real(1, 2, 3, 4), "variances": [0.1, 0.1, 0.2, 0.3]}
    priors = {"Image": real(1, 3, 30, 48), "min_sizes": [4.0, 20.0], **features}
    ratios = {"max_sizes": [9.0, 25.0], "aspect_ratios": [1.0, 2.0, 0.5, 3.0]}
    case("prior_box", "Boxes Variances", aspect_ratios=[2.0], **priors)
    case(
        "prior_box",
        "Boxes Variances",
        flip=False,
        clip=False,
        step_w=8.0,
        step_h=6.0,
        offset=0.25,
        **ratios,
        **priors,
    )
    case("prior_box", "Boxes Variances", min_max_aspect_ratios_order=True, **ratios, **priors)
    sizes = {"anchor_sizes": [32.0, 64.0], "aspect_ratios": [0.5, 1.0, 2.0], **features}
    case("anchor_generator", "Anchors Variances", **sizes)
    case("anchor_generator", "Anchors Variances", stride=[8.0, 12.0], offset=0.0, **sizes)

    variances = [{}, {"PriorBoxVar": positive(5, 4) / 4}, {"variance": [0.1, 0.1, 0.2, 0.2]}]
    for variance, normalized in product(variances, (True, False)):
        common = {"PriorBox": boxes(5, size=4), "box_normalized": normalized, **variance}
        case("box_coder", "OutputBox", TargetBox=boxes(3, size=4), **common)
        common["code_type"] = "decode_center_size"
        case("box_coder", "OutputBox", TargetBox=real(2, 5, 4), **common)
        case("box_coder", "OutputBox", TargetBox=real(5, 3, 4), axis=1, **common)

    yolo = {"ImgSize": i32(9, 12, 20, 7).reshape(2, 2), "anchors": [10, 13, 30, 16], "class_num": 3}
    case("yolo_box", "Boxes Scores", X=real(2, 16, 3, 4), **yolo)
    case(
        "yolo_box",
        "Boxes Scores",
        X=real(2, 16, 3, 4),
        conf_thresh=0.5,
        downsample_ratio=8,
        clip_bbox=False,
        scale_x_y=1.2,
        **yolo,
    )
    case(
        "yolo_box",
        "Boxes Scores",
        X=real(2, 18, 3, 4),
        iou_aware=True,
        iou_aware_factor=0.4,
        **yolo,
    )

    regions = {"X": real(3, 2, 8, 9), "ROIs": boxes(4, size=16), "RoisNum": i32(3, 0, 1)}
    case("roi_align", **regions)
    for aligned, samples in product((True, False), (-1, 2)):
        case(
            "roi_align",
            pooled_height=2,
            pooled_width=3,
            spatial_scale=0.5,
            aligned=aligned,
            sampling_ratio=samples,
            **regions,
        )


def selection():
    scores = real(2, 3, 20, low=0, high=1)
    first_empty = scores * f32(0.4, 1).reshape(2, 1, 1)
    limits = {"score_threshold": 0.5, "nms_top_k": -1, "keep_top_k": -1}
    variants = [
        {"Scores": scores},
        {"Scores": scores, "nms_top_k": 5, "keep_top_k": 6, "background_label": -1},
        {"Scores": scores, "normalized": False, "background_label": 2},
        {"Scores": first_empty},
        {"Scores": scores * 0.4},
    ]
    for variant in variants:
        common = {"BBoxes": boxes(2, 20, size=9), **limits, **variant}
        case("multiclass_nms", **common)
        case("multiclass_nms3", "Out Index NmsRoisNum", **common)
        case("matrix_nms", "Out Index RoisNum", post_threshold=0.3, **common)
    common = {"BBoxes": boxes(2, 20), "Scores": scores, **limits}
    case("multiclass_nms3", "Out Index", nms_threshold=0.7, nms_eta=0.8, **common)
    retired("multiclass_nms2")
    case("matrix_nms", "Out Index RoisNum", use_gaussian=True, gaussian_sigma=1.5, **common)
    regions = {"BBoxes": boxes(12, 3), "Scores": real(12, 3, low=0, high=1), "RoisNum": i32(7, 5)}
    case("multiclass_nms3", "Out Index NmsRoisNum", **regions, **limits)
    case("nms", "KeepBoxesIdxs", Boxes=boxes(20), iou_threshold=0.3)

    proposals = {"Scores": real(2, 3, 4, 5), "BboxDeltas": real(2, 12, 4, 5), "eta": 1.0}
    proposals |= {"Anchors": boxes(4, 5, 3, size=40), "Variances": positive(4, 5, 3, 4) / 6}
    proposals |= {"ImShape": f32(30, 40, 36, 25).reshape(2, 2), "nms_thresh": 0.5}
    for pixel, (before, after, smallest) in product(
        (True, False), ((30, 8, 6.0), (0, 99, 0.0), (9, 5, 50.0))
    ):
        case(
            "generate_proposals_v2",
            "RpnRois RpnRoiProbs RpnRoisNum",
            pixel_offset=pixel,
            pre_nms_topN=before,
            post_nms_topN=after,
            min_size=smallest,
            **proposals,
        )
    pyramid = {"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 30}
    for pixel in (True, False):
        case(
            "distribute_fpn_proposals",
            "MultiFpnRois*4 RestoreIndex MultiLevelRoIsNum*4",
            FpnRois=boxes(12, size=90),
            RoisNum=i32(8, 4),
            pixel_offset=pixel,
            **pyramid,
        )


def quantization():
    x = real(4, 3, 2, 2)
    levels = whole(4, 3, 2, 2, low=-127, high=128, dtype=np.float32)
    ties = f32(-200, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 200)
    stored = "fake_quantize_range_abs_max fake_quantize_moving_average_abs_max"
    stored += " fake_quantize_dequantize_moving_average_abs_max"
    channels = "fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max"
    for bits in ({}, {"bit_length": 4}):
        case("fake_quantize_abs_max fake_quantize_dequantize_abs_max", "Out OutScale", X=x, **bits)
        case(stored, X=x, InScale=Weight(f32(1.5)), is_test=True, **bits)
        case(channels, "Out OutScale", X=x, **bits)
    case(channels, "Out OutScale", X=weight(3, 4), quant_axis=1)
    for rounding in ({}, {"round_type": 0}, {"round_type": 1}):
        case(stored, X=ties, InScale=Weight(f32(127)), is_test=True, **rounding)
        case(
            "quantize_linear",
            "Y",
            X=ties,
            Scale=Weight(f32(127)),
            ZeroPoint=Weight(f32(0)),
            quant_axis=-1,
            **rounding,
        )
    for axis, count in ((-1, 1), (0, 4), (1, 3)):
        scales = {
            "Scale": Weight(positive(count)),
            "ZeroPoint": Weight(np.zeros(count, np.float32)),
        }
        case("quantize_linear", "Y", X=x, quant_axis=axis, **scales)
        case("dequantize_linear", "Y", X=levels, quant_axis=axis, **scales)
        case("dequantize_linear", "Y", X=Weight(levels), quant_axis=axis, **scales)
    case("quantize_linear dequantize_linear", "Y", X=x, quant_axis=1, only_observer=True, **scales)
    case("quantize_linear", "Y", X=x, quant_axis=1, bit_length=4, qmin=-8, qmax=7, **scales)
    case("dequantize_linear", "Y", X=Weight(levels.astype(np.int8)), quant_axis=1, **scales)
    case(
        "dequantize_abs_max",
        X=Weight(levels.astype(np.int8)),
        Scale=Weight(f32(2)),
        max_range=127.0,
    )
    case("fake_dequantize_max_abs", X=levels, Scale=f32(2), max_range=16129.0)
    case("fake_channel_wise_dequantize_max_abs", X=levels, Scales=[Weight(positive(4))])
    case(
        "fake_channel_wise_dequantize_max_abs", X=levels, Scales=[Weight(positive(3))], quant_axis=1
    )
    two = {"X": levels, "quant_bits": [8, 4]}
    case("fake_channel_wise_dequantize_max_abs", Scales=[Weight(positive(3)), f32(2)], **two)
    two["X"] = levels.reshape(4, 6, 2)
    case(
        "fake_channel_wise_dequantize_max_abs",
        Scales=[Weight(positive(2)), f32(2)],
        x_num_col_dims=2,
        **two,
    )
    case("moving_average_abs_max_scale", X=x, is_test=True)


def rare_settings():
    x = real(2, 3, 4, 3)
    affine = {"Scale": weight(3), "Bias": weight(3)}
    case("affine_channel", X=x, **affine)
    stored = {"Mean": weight(3), "Variance": Weight(positive(3)), **affine}
    for layout in ("NCHW", "NHWC"):
        measured = {"trainable_statistics": True, "data_layout": layout}
        case("batch_norm", "Y", X=x, is_test=True, **measured, **stored)
    case("batch_norm", "Y", X=x, is_test=False, use_global_stats=True, **stored)
    case("bilinear_interp_v2", X=x, out_h=7, out_w=5, interp_method="nearest")
    case("hard_shrink", X=f32(-2, -1, 1, 2), threshold=1.0)
    # The last window of each row and column holds only padding.
    window = {"ksize": [2, 2], "strides": [2, 2], "paddings": [1, 1], "ceil_mode": True}
    for kind, exclusive in product(("max", "avg"), (True, False)):
        case("pool2d", X=real(1, 2, 5, 5), pooling_type=kind, exclusive=exclusive, **window)
    case("max_pool2d_with_index", "Out Mask", X=real(1, 2, 5, 5), **window)


def not_numbers():
    nan, inf = np.nan, np.inf
    pairs = {"X": f32(nan, 1, nan, 2), "Y": f32(1, nan, nan, 3)}
    case("elementwise_max elementwise_min elementwise_fmax elementwise_fmin", **pairs)
    case("elementwise_heaviside", **pairs)
    rows = f32((nan, 1, 2), (1, nan, 2), (1, 2, nan), (nan, nan, nan))
    case("clip", X=rows, min=1.2, max=1.5)
    case("brelu hard_shrink hard_sigmoid relu6 sign softshrink thresholded_relu", X=rows)
    case("reduce_max reduce_min reduce_amax reduce_amin", X=rows, dim=[1])
    case("arg_max arg_min", X=rows, axis=1)
    case("p_norm", X=rows, porder=0.0)
    for largest in (True, False):
        case("top_k_v2", "Out Indices", X=f32(1, nan, 2, inf), k=3, largest=largest)
    for right, sequence in product((True, False), (f32(1, 2, 3), f32(1, 2, nan), f32(1, nan, nan))):
        values = f32(nan, inf, -inf, 0, 1, 1.5, 5)
        case("searchsorted", SortedSequence=sequence, Values=values, right=right)
    for how in ("amin", "amax"):
        places = {"Input": f32(nan, 1), "Index": i64(0, 1), "Value": f32(1, nan)}
        case("put_along_axis", "Result", Axis=0, Reduce=how, **places)
    for x in (f32(0.9, nan, 2), f32(nan, 0.9, 2)):
        case("fake_quantize_abs_max fake_quantize_dequantize_abs_max", "Out OutScale", X=x)
    scale = Weight(f32(2))
    case("fake_quantize_dequantize_moving_average_abs_max", X=x, InScale=scale, is_test=True)
    linear = {"Scale": scale, "ZeroPoint": Weight(f32(0)), "quant_axis": -1}
    case("quantize_linear dequantize_linear", "Y", X=x, **linear)


for family in (
    activations,
    functions,
    binary_functions,
    convolutions,
    pools,
    normalizations,
    matrices,
    resampling,
    movement,
    slicing,
    creation,
    indexing,
    reductions,
    sequences,
    anchors,
    selection,
    quantization,
    rare_settings,
    not_numbers,
):
    family()
