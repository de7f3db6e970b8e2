"""Finding known structures that resemble a sequence, and turning them into restraints."""
