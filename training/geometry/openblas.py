"""Matrix products by NumPy. On the network's long, thin matrices, torch's MKL runs at half speed on AMD."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor


def _product(a: Tensor, b: Tensor, *, out: Tensor) -> Tensor:
    np.matmul(a.detach().numpy(), b.detach().numpy(), out=out.detach().numpy())
    return out


@contextmanager
def numpy_products() -> Iterator[None]:
    """Only compiled code calls the variant of the operator that this replaces."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):
        library.impl("mm.out", _product, "CPU")
    yield
    del library
