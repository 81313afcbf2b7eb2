"""Networks that embed windows of tracks, and the states that are found among them."""
