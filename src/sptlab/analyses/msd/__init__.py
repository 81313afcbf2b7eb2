"""Mean squared displacement, diffusion and microrheology."""
