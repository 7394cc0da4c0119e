"""Adaptive minimax risk classifiers (Álvarez, Mazuelas and Lozano, ICML 2022)."""
