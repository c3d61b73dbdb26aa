"""Builds a calibrated PyTorch module from an architecture's name."""

import torch
from torch import Tensor, nn

from bench import modules
from bench.calibrate import calibrate
from bench.seeded import VOCABULARY, Shape


def from_torchvision(name: str, shape: Shape) -> nn.Module:
    import torchvision

    options = {"init_weights": False} if name.startswith(("vgg", "inception", "googlenet")) else {}
    if name.startswith(("inception", "googlenet")):
        options["aux_logits"] = False
    module = torchvision.models.get_model(name, **options)
    if name.startswith("vgg") and shape[2:] != (224, 224):  # Its adaptive pooling cannot be exported when it enlarges.
        module.avgpool = nn.Identity()
        module.classifier[0] = nn.Linear(512 * (shape[2] // 32) * (shape[3] // 32), 4096)
    calibrate(module.eval(), shape)
    return module


def from_timm(name: str, shape: Shape) -> nn.Module:
    import timm

    try:
        module = timm.create_model(name, exportable=True, img_size=shape[2])
    except TypeError:  # Only architectures with a fixed size take one.
        module = timm.create_model(name, exportable=True)
    calibrate(module.eval(), shape)
    return module


@torch.no_grad()
def sharpen_head(head: nn.Module) -> None:
    """At unit variance every box is nearly its anchor's, and all the best scores are nearly 1."""
    for branch in (*getattr(head, "cv2", ()), *getattr(head, "one2one_cv2", ())):
        branch[-1].weight *= 3
        branch[-1].bias *= 3
    for branch in getattr(head, "one2one_cv3", ()):
        branch[-1].bias -= 4
    if hasattr(head, "one2one_cv2"):
        head.end2end = True


def from_ultralytics(name: str, shape: Shape) -> nn.Module:
    from ultralytics import YOLO

    module = YOLO(f"{name}.yaml").model.eval()
    for layer in module.modules():
        if hasattr(layer, "export"):
            layer.export, layer.format = True, "onnx"
        if type(layer).__name__ == "C2f":
            layer.forward = layer.forward_split  # as ultralytics' exporter does
    calibrate(module, shape)
    sharpen_head(module.model[-1])
    return module.fuse(verbose=False)


class Selected(nn.Module):
    """Turns a transformers model's named results into plain outputs."""

    def __init__(self, model: nn.Module, *fields: str) -> None:
        super().__init__()
        self.model = model
        self.fields = fields

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        results = self.model(x)
        return tuple(results[field] for field in self.fields)


def from_transformers(name: str, shape: Shape) -> nn.Module:
    import transformers

    if name == "detr":  # trained
        model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
        return Selected(model, "logits", "pred_boxes").eval()
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    config = transformers.BertConfig(vocab_size=VOCABULARY, **sizes)
    module = Selected(transformers.BertModel(config, add_pooling_layer=False), "last_hidden_state").eval()
    calibrate(module, shape)
    return module


def from_own(name: str, shape: Shape) -> nn.Module:
    module = {
        "unet": lambda: modules.UNet(shape[1]),
        "esrgan": modules.esrgan,
        "radeon_esrgan": modules.radeon_esrgan,
        "radeon_fast": modules.RadeonFast,
        "relu": nn.ReLU,
    }[name]()
    calibrate(module.eval(), (*shape[:2], 64, 64))  # These look no further than their neighbourhood.
    return module


SOURCES = {
    "torchvision": from_torchvision,
    "timm": from_timm,
    "ultralytics": from_ultralytics,
    "transformers": from_transformers,
    "own": from_own,
}


def build(architecture: str, shape: Shape) -> nn.Module:
    source, _, name = architecture.partition("/")
    torch.manual_seed(0)  # for the few buffers that an architecture draws itself
    return SOURCES[source](name, shape).requires_grad_(False)


def fold_batch_norm(module: nn.Module, shape: Shape) -> None:
    """Folds each plain batch norm into the convolution that feeds it, found by watching one run."""
    producers: dict[int, tuple[nn.Module, Tensor]] = {}  # Holding the tensor keeps its id from being reused.

    def watch(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(layer, nn.Conv2d):
            producers[id(output)] = layer, output
        elif id(inputs[0]) in producers:
            convolution = producers[id(inputs[0])][0]
            fused = nn.utils.fuse_conv_bn_eval(convolution, layer)
            convolution.weight, convolution.bias = fused.weight, fused.bias
            parent, _, name = names[layer].rpartition(".")
            setattr(module.get_submodule(parent), name, nn.Identity())

    names = {layer: name for name, layer in module.named_modules() if type(layer) in (nn.Conv2d, nn.BatchNorm2d)}
    if any(isinstance(layer, nn.BatchNorm2d) for layer in names):
        hooks = [layer.register_forward_hook(watch) for layer in names]
        module(torch.zeros(1, *shape[1:]))
        for hook in hooks:
            hook.remove()
