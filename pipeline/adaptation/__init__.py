"""From the console's verdicts to a data set for fine-tuning, and the scores on that."""
