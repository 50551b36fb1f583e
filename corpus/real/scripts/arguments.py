"""Every script here takes its number of passes. Some take the word "leak" too, and then are their own leaking twin."""

import sys

PASSES = int(sys.argv[1])
LEAKS = sys.argv[2:] == ["leak"]
