"""`python -m memvouch`."""

from memvouch.cli import main

raise SystemExit(main())
