"""Every option, declared once, and its agreement with a saved model."""
