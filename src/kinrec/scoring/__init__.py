"""Scorers, which are plain arrays that score histories, and the ranking that they share."""
