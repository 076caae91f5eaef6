"""The masked-pass engine: every forward pass that needs no gradient goes through it.

`engine` is the interface. Under it:

- `network` is a faster copy of the traced model, which `rewrite` makes out of `layers`.
- `reach` finds the pixels that each position of a feature map depends on.
- `segment_masks` and `window_masks` turn many masks into a `layout`: a few passes that hold, at each
  position, the features of every mask.
- `plan` chooses where to cut the model, and `shortcut` runs the few passes up to the cut, puts each mask's
  values together from a `table`, and runs the rest.

Each step is exact to float noise, and is tried against plain passes first (`check`).
"""

from .engine import Passes

__all__ = ["Passes"]
