"""Change points between anomalous and normal diffusion, and self-diffusion from MD."""
