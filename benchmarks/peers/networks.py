"""The DCNN and the SRCNN in PyTorch, with the same layers as ours."""

import torch
from torch import Tensor, nn
from torch.nn import functional

import scenejax as sj
from scenejax.runtime.population import on_accelerator

DEVICE = "cuda" if on_accelerator() else "cpu"
NAME = f"PyTorch {torch.__version__.partition('+')[0]}"

torch.backends.cudnn.benchmark = True


def as_tensors(data: sj.Data) -> tuple[Tensor, Tensor]:
    """Images in `channels_last`, and labels."""
    images = torch.tensor(data.array(), device=DEVICE).permute(0, 3, 1, 2)
    return images, torch.tensor(data.labels, device=DEVICE).long()


class FlatKernelConv(nn.Module):
    """A convolution whose kernel is kept as a matrix, which is what `torch.optim.Muon` takes."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.matrix = nn.Parameter(nn.init.kaiming_normal_(torch.empty(outputs, 9 * inputs)))

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(
            x, self.matrix.view(len(self.matrix), 3, 3, -1).permute(0, 3, 1, 2), padding=1
        )


def dcnn(stage: sj.DCNN, channels: int, classes: int, keep_statistics: bool = True) -> nn.Sequential:
    """All but its last two layers give the 2 × 2 means from which the features are made."""
    layers: list[nn.Module] = []
    for width in stage.net.widths:
        if layers:
            layers.append(FlatKernelConv(channels, width))
        else:
            layers.append(
                nn.Conv2d(channels, width, stage.kernel, stage.stride, stage.kernel // 2, bias=False)
            )
            nn.init.kaiming_normal_(layers[0].weight)
        layers += [nn.MaxPool2d(2), nn.BatchNorm2d(width, track_running_stats=keep_statistics), nn.ReLU(True)]
        channels = width
    head = [nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(4 * channels, classes, bias=False)]
    nn.init.zeros_(head[-1].weight)
    return nn.Sequential(*layers, *head).to(DEVICE, memory_format=torch.channels_last)


def srcnn(stage: sj.SRCNN) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, stage.count1, stage.size1),
        nn.ReLU(True),
        nn.Conv2d(stage.count1, stage.count2, stage.size2),
        nn.ReLU(True),
        nn.Conv2d(stage.count2, 1, stage.size3),
    ).to(DEVICE, memory_format=torch.channels_last)
