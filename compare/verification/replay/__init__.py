"""Running a tape again in float64, and differentiating it with JAX."""
