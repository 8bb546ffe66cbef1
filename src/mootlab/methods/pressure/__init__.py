"""Peers and attacks, which reach any method, and ACM-ICL's defence against herding."""
