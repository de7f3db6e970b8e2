"""EPC-map: contacts from the physical chemistry of decoys, and from evolution where there is an alignment.

Ours is a re-implementation, from the description in the RBO Aleph paper (Mabrouk et al. 2016).
"""

from funnelfold.evidence.epc_map.contacts import predict_contacts
from funnelfold.evidence.epc_map.decoys import Decoys

__all__ = ["Decoys", "predict_contacts"]
