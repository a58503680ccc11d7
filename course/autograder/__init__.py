"""What grades one submission, on Gradescope and under `make grade`. It needs only Python 3.10."""
