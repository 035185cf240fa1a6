"""What joins VINES and VECNA."""

from typing import TYPE_CHECKING

from hawkins_core.lazy import exports

if TYPE_CHECKING:
    from hawkins.joined import Hawkins

__all__ = ["Hawkins"]
__getattr__ = exports(__name__, {"Hawkins": "hawkins.joined"})
