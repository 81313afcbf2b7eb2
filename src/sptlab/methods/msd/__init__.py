"""Mean squared displacement: D, its exponent, confinement and microrheology."""
