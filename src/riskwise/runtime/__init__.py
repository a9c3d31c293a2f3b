"""Threads, workers, compilation, progress and files: what any computation runs on."""
