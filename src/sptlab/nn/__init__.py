"""What all networks share: their contract, common layers and the weights files."""
