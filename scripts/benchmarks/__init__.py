"""The parts of scripts/bench. Servers run one at a time, so that neither slows the other."""
