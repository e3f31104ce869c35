"""Taking the scanner's frame and text away from the network's input."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from monai.transforms import Crop, Cropd

from ..formats.scan_area import find_scan_area


class CropScanAread(Cropd):
    """Crops every key to the scan area of the first, a (1, H, W) grey image in [0, 1]."""

    def __init__(self, keys: str | Sequence[str], allow_missing_keys: bool = False) -> None:
        super().__init__(keys, Crop(), allow_missing_keys=allow_missing_keys)

    def __call__(self, data: Mapping[Hashable, Any], lazy: bool | None = None) -> dict[Hashable, Any]:
        box = find_scan_area(data[self.keys[0]][0].cpu().numpy())
        return {**data, **{key: self.cropper(data[key], box) for key in self.key_iterator(dict(data))}}
