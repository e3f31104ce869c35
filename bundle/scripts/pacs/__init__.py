"""Fetching scans from a PACS, receiving them as a DICOM node, and sending results back."""

from importlib.util import find_spec

from ..errors import UserError

if not all(map(find_spec, ("pynetdicom", "dicomweb_client"))):
    raise UserError(
        "pull, listen and send need the extra `pacs`. In SonoSwitch's checkout, run: pip install '.[pacs]'"
    )
