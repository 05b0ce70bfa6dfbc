"""Each loss as training uses it: with its link, its start, its leaf rule and its guard. Also the metrics."""
