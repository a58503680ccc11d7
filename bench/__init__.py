"""mlp_train beside its peers, on the same data and recipe: `make bench`, or `python -m bench --help`."""
