"""Speed beside rivals (`python -m benchmarks`), and the accuracy of recipes and of the prior."""
