"""States of motion, learnt from the tracks without labels."""
