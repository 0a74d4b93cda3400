"""Ways of choosing λ, for simulations and files alike."""
