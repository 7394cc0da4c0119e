"""`python -m driftwise`."""

from driftwise._cli.app import main

main()
