"""One module or folder a method. Learners know nothing of files, names or terminals."""
