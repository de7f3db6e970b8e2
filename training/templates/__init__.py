"""The forest that ranks templates, and the network that blends them with the predicted geometry."""
