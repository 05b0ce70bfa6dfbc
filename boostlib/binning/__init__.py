"""From columns of numbers to bins: a `BinMapper` chooses the bins, and gives a `BinnedMatrix`."""
