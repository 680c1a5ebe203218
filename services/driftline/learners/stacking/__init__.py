"""Every learner's last step: weights for its scores, fitted to the answers that were served."""
