"""Speed and quality beside peers: `python -m benchmarks NAME [--json FILE]`."""
