"""The one way in for rows, labels and questions, and the models behind it."""
