"""A shallow member of each family of networks, with the blocks that mark the family and few of each."""

import numpy as np

from bench import seeded

CLASSES = 37
BOX_BINS = 16
MASK_COEFFICIENTS = 8


def relu(net, x, *layer, **options):
    return net.add("Relu", net.convolve(x, *layer, **options))


def relu6(net, x, *layer, **options):
    return net.add("Clip", net.convolve(x, *layer, **options), 0.0, 6.0)


def leaky(net, x, channels):
    return net.add("LeakyRelu", net.convolve(x, channels, 3), alpha=0.2)


def silu(net, x, *layer, **options):
    x = net.convolve(x, *layer, **options)
    return net.add("Mul", x, net.add("Sigmoid", x))


def pool(net, x, kernel, stride, operator="MaxPool", **attributes):
    pads = [(kernel - 1) // 2] * 4
    return net.add(operator, x, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=pads, **attributes)


def upsample(net, x):
    options = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return net.add("Resize", x, None, [1.0, 1.0, 2.0, 2.0], **options)


def concat(net, *parts, axis=1):
    return net.add("Concat", *parts, axis=axis)


def dense(net, x, features):
    return net.calibrated("Gemm", x, net.noise(features, x.channels), seeded.pooled_means(features), 1, transB=1)


def classify(net, x):
    return [dense(net, net.add("Flatten", net.add("GlobalAveragePool", x)), CLASSES)]


def vgg(net, x):
    for channels in (32, 64, 128, 128):
        x = pool(net, relu(net, relu(net, x, channels, 3), channels, 3), 2, 2)
    return [dense(net, net.add("Relu", dense(net, net.add("Flatten", x), 200)), CLASSES)]


def mobilenet_v1_nhwc(net, x):
    """As tf2onnx writes it, with TensorFlow's uneven padding and transposes around what stays channels-last."""
    x = relu6(net, x, 16, 3, 2, auto_pad="SAME_UPPER")
    for channels, stride in ((32, 1), (64, 2), (64, 1), (128, 2)):
        x = relu6(net, x, x.channels, 3, stride, x.channels, auto_pad="SAME_UPPER")
        x = net.add("Transpose", net.convolve(x, channels), perm=[0, 2, 3, 1])
        x = net.add("Clip", net.add("Mul", x, 1 + 0.1 * net.noise(channels)), 0.0, 6.0)
        x = net.add("Transpose", x, perm=[0, 3, 1, 2])
    return classify(net, x)


def mobilenet_v2(net, x):
    x = relu6(net, x, 32, 3, 2)
    for channels, stride in ((16, 1), (24, 2), (24, 1), (40, 2), (40, 1)):
        wide = 6 * x.channels
        y = net.convolve(relu6(net, relu6(net, x, wide), wide, 3, stride, wide), channels)
        x = net.add("Add", x, y) if channels == x.channels else y
    return classify(net, relu6(net, x, 160))


def efficientnet(net, x):
    x = silu(net, x, 24, 3, 2)
    for channels, kernel, stride in ((24, 3, 1), (40, 5, 2), (40, 5, 1)):
        wide = 4 * x.channels
        y = silu(net, silu(net, x, wide), wide, kernel, stride, wide)
        gate = net.convolve(silu(net, net.add("GlobalAveragePool", y), 6), wide)
        y = net.convolve(net.add("Mul", y, net.add("Sigmoid", gate)), channels)
        x = net.add("Add", x, y) if channels == x.channels else y
    return classify(net, x)


def resnet_v1(net, x):
    x = pool(net, relu(net, x, 32, 7, 2), 3, 2)
    x = net.add("Relu", net.add("Add", x, net.convolve(relu(net, x, 32, 3), 32, 3)))
    for channels, stride, groups in ((128, 2, 1), (128, 1, 1), (256, 2, 8)):
        y = net.convolve(relu(net, relu(net, x, channels // 4), channels // 4, 3, stride, groups), channels)
        x = net.add("Relu", net.add("Add", y, x if stride == 1 else net.convolve(x, channels, 1, stride)))
    return classify(net, x)


def resnet_v2(net, x):
    x = pool(net, net.convolve(x, 32, 7, 2), 3, 2)
    for channels, stride in ((32, 1), (96, 2), (96, 1)):
        active = net.add("Relu", net.normalize(x))
        y = net.convolve(net.add("Relu", net.normalize(net.convolve(active, channels, 3, stride))), channels, 3)
        x = net.add("Add", y, x if stride == 1 else net.convolve(active, channels, 1, stride))
    return classify(net, net.add("Relu", net.normalize(x)))


def inception(net, x):
    x = net.add("LRN", pool(net, relu(net, x, 32, 3, 2, pads=[0] * 4), 3, 2, ceil_mode=1), size=5, alpha=0.1)
    for _ in range(2):
        factored = relu(net, relu(net, relu(net, x, 24), 24, (1, 7)), 48, (7, 1))
        averaged = relu(net, pool(net, x, 3, 1, "AveragePool", count_include_pad=1), 20)
        x = concat(net, relu(net, x, 32), relu(net, relu(net, x, 24), 32, 5), factored, averaged)
    return classify(net, concat(net, relu(net, x, 64, 3, 2), pool(net, x, 3, 2)))


def unet(net, x):
    skips = []
    for channels in (32, 48, 64):
        skips.append(x)
        x = pool(net, relu(net, x, channels, 3), 2, 2)
    x = relu(net, x, 80, 3)
    for channels in (64, 48, 32):
        x = relu(net, concat(net, upsample(net, x), skips.pop()), channels, 3)
    return [net.convolve(x, 3, 3)]


def esrgan(net, x):
    x = first = net.convolve(x, 32, 3)
    for _ in range(2):
        seen = [x, leaky(net, x, 32)]
        for _ in range(2):
            seen.append(leaky(net, concat(net, *seen), 32))
        x = net.add("Add", x, net.add("Mul", net.convolve(concat(net, *seen), 32, 3), 0.2))
    x = leaky(net, upsample(net, net.add("Add", first, x)), 16)
    return [net.add("DepthToSpace", net.convolve(x, 12, 3), blocksize=2, mode="CRD")]


def cross_stage(net, x, channels):
    kept, y = net.add("Split", silu(net, x, channels), results=2, axis=1, num_outputs=2)
    deeper = net.add("Add", y, silu(net, silu(net, y, channels // 2, 3), channels // 2, 3))
    return silu(net, concat(net, kept, y, deeper), channels)


def decode_boxes(net, bins, levels):
    """Each side's distance from its anchor is the expectation over its bins."""
    grids = [np.indices(x.array.shape[2:])[::-1].reshape(2, -1) + 0.5 for x, _ in levels]
    strides = np.concatenate(
        [np.full(grid.shape[1], float(stride)) for grid, (_, stride) in zip(grids, levels, strict=True)]
    )
    bins = net.add("Transpose", net.add("Reshape", bins, [0, 4, BOX_BINS, -1]), perm=[0, 2, 1, 3])
    sides = net.add("Conv", net.add("Softmax", bins, axis=1), np.arange(float(BOX_BINS)).reshape(1, -1, 1, 1))
    before, after = net.add("Split", net.add("Reshape", sides, [0, 4, -1]), results=2, axis=1, num_outputs=2)
    low, high = net.add("Sub", np.hstack(grids)[None], before), net.add("Add", np.hstack(grids)[None], after)
    centres = net.add("Div", net.add("Add", low, high), 2.0)
    return net.add("Mul", concat(net, centres, net.add("Sub", high, low)), strides)


def yolo(net, x):
    fine = cross_stage(net, silu(net, silu(net, silu(net, x, 16, 3, 2), 32, 3, 2), 48, 3, 2), 48)
    pyramid = [silu(net, cross_stage(net, silu(net, fine, 96, 3, 2), 96), 48)]
    for _ in range(3):
        pyramid.append(pool(net, pyramid[-1], 5, 1))
    coarse = silu(net, concat(net, *pyramid), 96)
    fine = cross_stage(net, concat(net, upsample(net, coarse), fine), 48)
    levels = [(fine, 8), (cross_stage(net, concat(net, silu(net, fine, 48, 3, 2), coarse), 96), 16)]

    def head(channels, spread=1):
        maps = (net.convolve(silu(net, x, 32, 3), channels, mean=0, spread=spread) for x, _ in levels)
        return concat(net, *(net.add("Reshape", each, [0, channels, -1]) for each in maps), axis=2)

    boxes, scores = decode_boxes(net, head(4 * BOX_BINS, spread=3), levels), net.add("Sigmoid", head(CLASSES))
    enlarged = net.calibrated("ConvTranspose", fine, net.noise(48, 24, 2, 2), 0, 1, strides=[2, 2])
    return [concat(net, boxes, scores, head(MASK_COEFFICIENTS)), silu(net, enlarged, MASK_COEFFICIENTS, 3)]


def encoder(net, x, heads=3, depth=2):
    width = x.array.shape[2]

    def normalized(x):
        return net.add("LayerNormalization", x, 1 + 0.1 * net.noise(width), 0.1 * net.noise(width))

    def split_heads(x, order):
        return net.add("Transpose", net.add("Reshape", net.project(x, width), [0, 0, heads, -1]), perm=order)

    for _ in range(depth):
        y = normalized(x)
        query, key, value = (split_heads(y, order) for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
        weights = net.add("Softmax", net.add("Mul", net.add("MatMul", query, key), (width / heads) ** -0.5))
        y = net.add("Reshape", net.add("Transpose", net.add("MatMul", weights, value), perm=[0, 2, 1, 3]), [0, 0, -1])
        x = net.add("Add", x, net.project(y, width))
        x = net.add("Add", x, net.project(net.add("Gelu", net.project(normalized(x), 4 * width)), width))
    return normalized(x)


def vision_transformer(net, x):
    x = net.add("Reshape", net.convolve(x, 96, 16, 16, mean=0, pads=[0] * 4), [0, 96, -1])
    x = net.add("Transpose", x, perm=[0, 2, 1])
    x = encoder(net, net.add("Add", x, net.noise(*x.array.shape[1:])))
    return [dense(net, net.add("Gather", x, 0, axis=1), CLASSES)]
