"""From the brute-force split search towards the shipped grower, an idea at a time. Chapter 12.

The steps know only features of one byte, such as pixels, whose values are their own bins. The chapter checks
them, and the benchmarks time them.
"""
