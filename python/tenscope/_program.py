"""The profile_models command, which is the C++ program itself."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).with_name("profile_models"), ["profile_models", *sys.argv[1:]])
