"""The masked-pass engine: every forward pass that needs no gradient goes through it."""

from .engine import Passes

__all__ = ["Passes"]
