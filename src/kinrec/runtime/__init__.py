"""Threads, progress, memory and files: what every other layer runs on."""
