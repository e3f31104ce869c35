"""Makes `import sonoswitch` load this folder when the bundle is a plain copy and not installed.

MONAI puts the bundle's root on `sys.path`, where Python finds this file under the package's name.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_spec = spec_from_file_location(__name__, Path(__file__).with_name("__init__.py"))
if _spec and _spec.loader:
    sys.modules[__name__] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
