"""`driftwise forecast`: many series, many steps ahead."""
