"""Boosting that you can read: the implementations behind the boostlib workbook."""

import importlib.util
from typing import TYPE_CHECKING

# The estimators take seconds to import, and the command must be ready for Ctrl-C before that.
if TYPE_CHECKING:
    from boostlib.api import *  # noqa: F403
    from boostlib.api import __version__ as __version__
else:

    def __getattr__(name: str) -> object:
        """Import a subpackage, or the public names in `api.py`, on first use."""
        if name.isidentifier() and importlib.util.find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        api = importlib.import_module(f"{__name__}.api")
        if name not in (*api.__all__, "__all__", "__version__"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(api, name)

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__", "datasets", *globals().keys() - {"datasets"}]
