"""`python -m bartorch`, which is the `bartorch` command."""

import sys

from bartorch.cli import main

sys.exit(main())
