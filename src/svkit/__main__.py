"""`python -m svkit` is the `svkit` command."""

from svkit.cli import main

raise SystemExit(main())
