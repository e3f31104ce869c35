"""Switch's self-training step, one equation at a time and with no shortcut.

It shares no code with the package. The tests hold the tuned step to its losses and gradients, and
the benchmark times against it. Equation numbers are those of Qu et al., arXiv 2603.18655.
"""

import copy

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import nn


def double_convolution(inputs, outputs, dropout):
    layers = []
    for width in (inputs, outputs):
        layers += [
            nn.Conv2d(width, outputs, kernel_size=3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.LeakyReLU(0.01),
        ]
    layers.insert(3, nn.Dropout(dropout))
    return nn.Sequential(*layers)


class PlainUNet(nn.Module):
    def __init__(self, num_classes, dropout=(0.05, 0.1, 0.2, 0.3, 0.5)):
        super().__init__()
        self.descent, self.ascent = nn.ModuleList(), nn.ModuleList()
        for level, rate in enumerate(dropout):
            self.descent.append(double_convolution(8 << level if level else 1, 16 << level, rate))
        for width in (128, 64, 32, 16):
            self.ascent.extend([nn.Conv2d(2 * width, width, 1), double_convolution(2 * width, width, 0)])
        self.classify = nn.Conv2d(16, num_classes, kernel_size=3, padding=1)

    def forward(self, images):
        levels = [self.descent[0](images)]
        for block in self.descent[1:]:
            levels.append(block(F.max_pool2d(levels[-1], 2)))
        maps = levels.pop()
        for halve, block in zip(self.ascent[::2], self.ascent[1::2], strict=True):
            enlarged = F.interpolate(halve(maps), scale_factor=2, mode="bilinear", align_corners=True)
            maps = block(torch.cat([levels.pop(), enlarged], dim=1))
        return self.classify(maps)


def plain_projector(num_classes):
    return nn.Sequential(
        *(nn.Conv2d(num_classes, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        nn.Conv2d(16, 16, 1),
    )


def largest_components(labels):
    """Eq. 6, for each class."""
    source = labels.cpu().numpy()
    result = np.zeros_like(source)
    for image, kept in zip(source, result, strict=True):
        for number in range(1, image.max() + 1):
            components, found = ndimage.label(image == number, ndimage.generate_binary_structure(2, 2))
            if found:
                kept[components == np.argmax(np.bincount(components.flatten())[1:]) + 1] = number
    return torch.as_tensor(result, device=labels.device)


def frequency_switch(x, u, rho=0.0175):
    """Eq. 9 to 12."""
    height, width = x.shape[-2:]
    rows, columns = np.ogrid[:height, :width]
    inside = (abs(rows - height // 2) <= int(height * rho) / 2) & (
        abs(columns - width // 2) <= int(width * rho) / 2
    )
    region = torch.as_tensor(inside, device=x.device)
    spectra = [torch.fft.fftshift(torch.fft.fft2(images), dim=(2, 3)) for images in (x, u)]
    rebuilt = []
    for mine, theirs in (spectra, spectra[::-1]):
        amplitude = mine.abs() * ~region + theirs.abs() * region
        rebuilt.append(
            torch.fft.ifft2(torch.fft.ifftshift(torch.polar(amplitude, mine.angle()), dim=(2, 3))).real
        )
    return rebuilt


def masked_dice_plus_entropy(logits, labels, mask):
    """Eq. 8 and cross-entropy, over the pixels of a mask."""
    probabilities, dice = logits.softmax(dim=1), 0
    for number in range(logits.shape[1]):
        p, g = probabilities[:, number] * mask, (labels == number) * mask
        dice += 1 - (2 * (p * g).sum() + 1e-10) / (p.sum() + g.sum() + 1e-10)
    entropies = F.cross_entropy(logits, labels, reduction="none") * mask
    return dice / logits.shape[1] + entropies.sum() / (len(labels) * mask.sum()).clamp(min=1)


def contrastive(h, h_r, tau=0.07):
    """Eq. 16, with the positive in the denominator."""
    queries, keys = F.normalize(h.flatten(2), dim=1), F.normalize(h_r.detach().flatten(2), dim=1)
    positives = torch.einsum("bdi,bdi->bi", queries, keys)
    negatives = torch.einsum("bdi,bdj->bij", queries, keys)
    negatives.diagonal(dim1=1, dim2=2).fill_(-torch.inf)
    scores = torch.cat([positives[..., None], negatives], dim=2) / tau
    return -scores.log_softmax(dim=2)[:, :, 0].mean()


def pretraining_loss(student, x, y, base):
    """Eq. 18."""
    half = len(x) // 2
    logits = student(x[:half] * base + x[half:] * ~base)
    return (
        masked_dice_plus_entropy(logits, y[:half], base)
        + 0.5 * masked_dice_plus_entropy(logits, y[half:], ~base)
    ) / 2


def self_training_loss(student, projector, teacher, x, y, u, base, rho=0.0175):
    """Eq. 17, for labelled images x with classes y, unlabelled images u, and the base mask."""
    first, second = slice(len(x) // 2), slice(len(x) // 2, None)
    with torch.no_grad():
        y_u1, y_u2 = (largest_components(teacher(u[half]).argmax(dim=1)) for half in (first, second))
    x_r, u_r = frequency_switch(x, u, rho)
    f_ux, f_uxr = (student(b[first] * base + a[first] * ~base) for a, b in ((x, u), (x_r, u_r)))
    f_xu, f_xur = (student(a[second] * base + b[second] * ~base) for a, b in ((x, u), (x_r, u_r)))
    terms = [
        (0.5, f_ux, y_u1, base),
        (1, f_ux, y[first], ~base),
        (1, f_xu, y[second], base),
        (0.5, f_xu, y_u2, ~base),
    ]
    total = sum(weight * masked_dice_plus_entropy(*arguments) for weight, *arguments in terms) / 4
    for plain, switched in ((f_ux, f_uxr), (f_xu, f_xur)):
        total = (
            total
            + 0.1 * (contrastive(projector(plain), projector(switched)) + F.mse_loss(plain, switched)) / 2
        )
    return total


class LiteralTraining:
    """The networks and optimiser of the literal step, on random images that need no loading."""

    def __init__(self, device, size=256, batch=8):
        self.student, self.projector = PlainUNet(2).to(device), plain_projector(2).to(device)
        self.teacher = copy.deepcopy(self.student)
        trained = nn.ModuleList([self.student, self.projector]).parameters()
        self.optimizer = torch.optim.SGD(trained, lr=0.05, momentum=0.9, weight_decay=1e-4)
        self.x, self.u = (torch.rand(batch, 1, size, size, device=device) for _ in range(2))
        self.y = (self.x[:, 0] > 0.8).long()

    def step(self):
        size = self.x.shape[-1]
        base = torch.ones(size, size, dtype=torch.bool)
        for side in [size // 2] * 2 + [size // 8] * 2:  # Eq. 2 and 3
            row, column = torch.randint(size - side, (2,))
            base[row : row + side, column : column + side] = False
        networks = self.student, self.projector, self.teacher
        loss = self_training_loss(*networks, self.x, self.y, self.u, base.to(self.x.device))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        with torch.no_grad():
            for slow, fast in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
                slow.mul_(0.99).add_(fast, alpha=0.01)  # Eq. 1
        return loss.item()
