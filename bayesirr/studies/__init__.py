"""Range restriction, prior sensitivity, chance zeros and planning."""
