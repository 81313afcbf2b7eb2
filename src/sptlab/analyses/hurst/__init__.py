"""The Hurst exponent of each track and each sliding window."""
