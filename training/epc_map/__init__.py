"""Training EPC-map: `python -m training.epc_map DATA CACHE`."""
