"""What each predictor does: its contrasts, its curve and its tests."""
