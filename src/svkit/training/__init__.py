"""What the model families are built from: their interface, training data, UBMs and back ends."""
