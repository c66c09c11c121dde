"""Times bartorch beside its peers, in one run and on the same cores. `make bench` runs it."""
