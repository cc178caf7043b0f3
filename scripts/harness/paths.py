"""Where things are in the repository."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
CACHE = TARGET / "test-cache"
RESULTS = TARGET / "test-results"
BROKER_CONF = ROOT / "tests" / "broker.conf"
