"""What stands around a learner: risk, alarms, reasons and running sums."""
