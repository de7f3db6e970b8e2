"""Where a chain divides into domains, and the stretches that belong to none."""

from funnelfold.evidence.domains.partition import find_domains
from funnelfold.evidence.domains.regions import Region, find_regions

__all__ = ["Region", "find_domains", "find_regions"]
