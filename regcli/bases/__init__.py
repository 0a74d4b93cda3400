"""The terms that a model's weights multiply, for simulations and files alike."""
