"""Reads Prometheus text."""
import re


def samples(gate, name, **labels):
    """The values of bootgate's series that have this name and at least these labels."""
    found = re.findall(rf"^{name}(?:\{{(.*)\}})? (\S+)$", gate.get("/metrics").body.decode(), re.M)
    return [float(value) for pairs, value in found
            if labels.items() <= dict(re.findall(r'(\w+)="([^"]*)"', pairs)).items()]
