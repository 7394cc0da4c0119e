"""What moved each answer, and what moves the model's answers as a whole."""
