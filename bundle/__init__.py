"""SonoSwitch: ultrasound segmentation from a few outlines. `sonoswitch.api` is the public module."""

import os

__version__ = "0.1.0"

# These libraries report usage to their makers unless told not to.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
