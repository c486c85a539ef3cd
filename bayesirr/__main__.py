"""`python -m bayesirr`."""

from bayesirr.present.cli import main

raise SystemExit(main())
