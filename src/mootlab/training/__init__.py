"""Teaching a model to resist peer pressure: pairs, SFT, DPO, calibration and evaluation."""
