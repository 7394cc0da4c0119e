"""Risk minimisation on a window (Hanneke and Yang): a hypothesis class and a schedule."""
