"""The neural models. Their settings need no PyTorch, which is imported only to fit them."""
