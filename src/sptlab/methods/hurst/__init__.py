"""The Hurst exponent of whole tracks and of sliding windows."""
