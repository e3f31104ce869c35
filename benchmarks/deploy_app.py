"""A MONAI Deploy application that runs an exported bundle on a DICOM folder, in Deploy's own environment.

python benchmarks/deploy_app.py BUNDLE FOLDER ANSWER.npz
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from monai.deploy import operators
from monai.deploy.conditions import CountCondition
from monai.deploy.core import AppContext, Application, Image, IOType, Operator, OperatorSpec

BUNDLE, FOLDER, ANSWER = map(Path, sys.argv[1:])


class Stacker(operators.DICOMSeriesToVolumeOperator):
    """Deploy gives a series of one image no affine, and its bundle operator then fails on any bundle."""

    def prepare_series(self, series: Any) -> None:
        series.nifti_affine_transform = np.eye(4)
        super().prepare_series(series)


class Saver(Operator):
    """Writes the mask and its outcome."""

    def setup(self, spec: OperatorSpec) -> None:
        spec.input("pred")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        image = op_input.receive("pred")
        np.savez(ANSWER, mask=image.asnumpy(), outcome=image.metadata()["outcome"])


class Segmenting(Application):
    """Deploy's operators, from a folder to a mask."""

    def compose(self) -> None:
        loader = operators.DICOMDataLoaderOperator(self, CountCondition(self, 1), input_folder=FOLDER)
        selector, stacker = (
            operators.DICOMSeriesSelectorOperator(self),
            Stacker(self),
        )
        segmenter = operators.MonaiBundleInferenceOperator(
            self,
            app_context=AppContext({}),
            bundle_path=BUNDLE,
            input_mapping=[operators.IOMapping("image", Image, IOType.IN_MEMORY)],
            output_mapping=[operators.IOMapping("pred", Image, IOType.IN_MEMORY)],
        )
        self.add_flow(loader, selector)
        self.add_flow(selector, stacker)
        self.add_flow(stacker, segmenter)
        self.add_flow(segmenter, Saver(self))


if __name__ == "__main__":
    Segmenting().run()
