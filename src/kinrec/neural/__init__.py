"""Everything that needs PyTorch: layers, encoders and the one trainer."""
