"""What can be learned about a structure from its sequence."""

import os

# Torch reads this at its first allocation. On ordinary pages, faults are half the time of a long sequence.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
