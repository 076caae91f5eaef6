"""Tiny seeded models of the three kinds that users bring, and images for them."""

import torch
from torch import nn

SIZE = (16, 16)


def images(count=2, size=SIZE, channels=3, seed=0):
    return torch.rand(count, channels, *size, generator=torch.Generator().manual_seed(seed))


def seeded(build, seed=0):
    """What `build()` returns under `seed`, in eval mode. The global generator ends as it began."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return build().eval()


def cnn(classes=3, size=SIZE, channels=3, seed=0):
    """Convolutions at 0 and 3, ReLUs at 1, 4 and 8, dense layers at 7 and 9."""

    def build():
        net = nn.Sequential(
            *(nn.Conv2d(channels, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(6, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(8 * (size[0] // 4) * (size[1] // 4), 16), nn.ReLU()),
            nn.Linear(16, classes),
        )
        for index in (0, 3, 7, 9):
            nn.init.kaiming_normal_(net[index].weight)
        return net

    return seeded(build, seed)


def resnet(classes=3, seed=0):
    """torchvision's ResNet, narrowed: shared in-place ReLUs and additions. `layer4` is a quarter size."""
    from torchvision.models.resnet import BasicBlock, ResNet

    class Narrow(ResNet):
        def __init__(self):
            nn.Module.__init__(self)
            shortcut = nn.Sequential(nn.Conv2d(6, 8, 1, 2, bias=False), nn.BatchNorm2d(8))
            self.conv1 = nn.Conv2d(3, 6, 3, padding=1, bias=False)
            self.bn1 = nn.BatchNorm2d(6)
            self.relu = nn.ReLU(inplace=True)
            self.maxpool = nn.MaxPool2d(3, 2, 1)
            self.layer1 = nn.Sequential(BasicBlock(6, 6))
            self.layer2 = nn.Sequential(BasicBlock(6, 8, 2, shortcut))
            self.layer3 = nn.Sequential()
            self.layer4 = nn.Sequential(BasicBlock(8, 8))
            self.avgpool = nn.AdaptiveAvgPool2d(1)
            self.fc = nn.Linear(8, classes)
            for part in self.modules():
                if isinstance(part, nn.Conv2d | nn.Linear):
                    nn.init.kaiming_normal_(part.weight)
                if isinstance(part, nn.BatchNorm2d):
                    part.running_mean.normal_(0, 0.1)
                    part.running_var.uniform_(0.5, 1.5)
                    nn.init.normal_(part.bias, 0, 0.1)

    return seeded(Narrow, seed)


def vit(classes=3, size=SIZE, seed=0, **options):
    """timm's ViT with patches of 4, a class token and two blocks."""
    from timm.models.vision_transformer import VisionTransformer

    def build():
        net = VisionTransformer(size, 4, num_classes=classes, embed_dim=16, depth=2, num_heads=2, **options)
        for part in net.modules():
            if isinstance(part, nn.Linear):
                nn.init.xavier_normal_(part.weight)
        return net

    return seeded(build, seed)


NETS = {"cnn": cnn, "resnet": resnet, "vit": vit}


class Around(nn.Module):
    """The model `function(*parts, x)`."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(parts)

    def forward(self, x):
        return self.function(*self.parts, x)


RELU_FORMS = {
    "registered": lambda relu, z: relu(z),
    "reused": lambda relu, z: relu(relu(z)),
    "inline": lambda relu, z: nn.ReLU()(z),
    "functional": lambda relu, z: nn.functional.relu(z),
    "functional in place": lambda relu, z: nn.functional.relu(z, inplace=True),
    "method in place": lambda relu, z: z.relu_(),
}


def threshold_net(form):
    """The logits (relu(sum(x) − 1), 0), with the ReLU written in one of `RELU_FORMS`."""

    def forward(relu, x):
        y = RELU_FORMS[form](relu, x.flatten(1).sum(1, keepdim=True) - 1)
        return torch.cat([y, 0 * y], 1)

    return Around(forward, nn.ReLU(inplace=True))


def ensemble(example, fusion="soft"):
    """The CNN and the ResNet, fused."""
    from bench.core.prepare import prepare
    from bench.models.ensemble import Fused

    return Fused([prepare(net(), example) for net in (cnn, resnet)], fusion, [0.5, 0.5], torch.zeros(2, 3))
