"""Raters, which are plain arrays that predict ratings, and the predictor that serves them."""
